import pytest

from autotune.errors import ReportError
from tests.report.support import (
    read,
    saved,
)


def with_times(tmp_path, *times):
    """A report with one row for each (median, samples) pair of texts."""
    outcomes = {
        str(size): {"status": "ok", "median_us": median, "samples_us": samples}
        for size, (median, samples) in enumerate(times, 1)
    }
    return saved(tmp_path / "r.csv", "A", outcomes)


@pytest.mark.parametrize(
    ("medians", "medians_us"),
    [
        (["1.234"], [1.234]),
        (["1,234.5"], [1234.5]),
        (["1.234,5"], [1234.5]),
        (["1'234.5", "1\N{NO-BREAK SPACE}234.5"], [1234.5, 1234.5]),
        (["1,234", "12.5"], [1234, 12.5]),
        (["1,234", "12,5"], [1.234, 12.5]),
        (["1.234", "12,5"], [1234, 12.5]),
        (["1,234", "0,125"], [1.234, 0.125]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1,23E+03"], [1230]),
    ],
)
def test_one_median_settles_the_decimal_mark_of_all(tmp_path, medians, medians_us):
    frame = read(with_times(tmp_path, *((median, median) for median in medians)))
    assert frame["median_us"].tolist() == medians_us
    assert [float(sample) for sample in frame["samples_us"]] == medians_us


@pytest.mark.parametrize("samples", ["1.2 1.234 1.3", "1,2 1,234 1,3"])
def test_samples_confirm_a_decimal_comma(tmp_path, samples):
    frame = read(with_times(tmp_path, ("1,234", samples), ("2,345", "")))
    assert frame["median_us"].tolist() == [1.234, 2.345]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([("1,234", "1200 1234 1300")], "line 2: median_us is '1,234', far.*Save with"),
        (
            [("987", "980 990"), ("1,234", "1,234")],
            "line 3: median_us is '1,234', where.*Save with",
        ),
        ([("12,5", ""), ("12.5", "")], "line 3: median_us is '12.5'.*like the others"),
    ],
)
def test_a_decimal_mark_is_never_guessed(tmp_path, times, message):
    with pytest.raises(ReportError, match=message):
        read(with_times(tmp_path, *times))
