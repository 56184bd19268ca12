import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autotune.report.compare.comparison import compare
from autotune.report.compare.runs import TOLERANCE
from autotune.report.compare.verdicts import verdict_on_samples
from tests.report.support import (
    quick,
    saved,
    table,
)


def verdict(before_us, after_us):
    return verdict_on_samples(before_us, after_us, TOLERANCE).verdict


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (110, "slower"),
        (90, "faster"),
        (101, "same"),
        (100, "same"),
        ([80, 95, 110, 130, 150], "unclear"),
        ([200, 201], "unclear"),
        ("wrong", "slower"),
    ],
)
def test_verdicts(after, expected):
    result = compare(table("A", {"8": 100}), table("A", {"16": after}, driver="2.0"))
    assert result.verdicts["verdict"].tolist() == [expected]
    assert result.winners["driver"].tolist() == ["2.0"]


def test_noise_is_rarely_called_a_change():
    times = np.random.default_rng(1).lognormal(0, 0.1, (500, 2, 6))
    assert sum(verdict(*pair) in ("faster", "slower") for pair in times) <= 10


samples = st.lists(st.floats(0, 1e9), max_size=12)


@quick
@given(samples, samples)
def test_swapping_the_reports_swaps_the_verdict(before, after):
    forward = verdict(before, after)
    opposite = {"faster": "slower", "slower": "faster"}.get(forward, forward)
    assert verdict(after, before) == opposite


def test_an_order_taken_from_file_names_is_flagged(tmp_path):
    paths = [saved(tmp_path / f"{name}.csv", "A", {"8": 1}) for name in ("before", "after")]
    assert "file names" in compare(tmp_path).notes["note"][0]
    assert compare(paths).notes.empty
