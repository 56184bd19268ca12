import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autotune.errors import ReportError
from autotune.report.compare.comparison import compare, leading_sizes
from autotune.report.compare.verdict import judge
from autotune.report.read import read_reports
from tests.report.test_report_rows import quick, saved, table, timed


def cell(result, tuned_on, run_on):
    return result.matrix.set_index(["tuned_on", "run_on"]).loc[tuned_on, run_on]


def test_winners_matrix_and_size_to_ship():
    result = compare(
        table("A", {"default": 30, "32": 10, "64": 12, "128": 40}, bytes=1_000_000),
        table("B", {"default": 25, "32": 60, "64": 22, "128": 20}),
    )
    assert result.winners["local_size"].tolist() == ["32", "128"]
    assert result.winners["speedup"].tolist() == [3, 1.25]
    assert result.winners["bandwidth_gb_s"][0] == 100
    assert math.isnan(result.winners["bandwidth_gb_s"][1])
    assert result.matrix["slowdown"].tolist() == [1, 3, 4, 1]
    answers = ["local_size", "worst_slowdown", "worst_device", "default_worst_slowdown"]
    assert result.portable.loc[0, answers].tolist() == ["64", 1.2, "A", 3]


@pytest.mark.parametrize(
    ("outcomes", "shared", "outcome"),
    [
        ({}, {}, "not_measured"),
        ({"16x16": "wrong"}, {}, "wrong"),
        ({"16x16": "refused"}, {}, "refused"),
        ({"16x16": timed(90, status="pruned")}, {}, "pruned"),
        ({"16x16 T=2": 90}, {}, "not_measured"),
        ({}, {"kernel_limit": 128}, "illegal"),
        ({}, {"kernel_limit": None}, "not_measured"),
        ({"32x8": 90}, {"kernel_limit": 128}, "not_measured"),
        ({"32x8": "refused"}, {"kernel_limit": 128}, "illegal"),
        ({}, {"axis_limits": "1024x8x1"}, "illegal"),
    ],
)
def test_each_gap_has_its_own_answer(outcomes, shared, outcome):
    result = compare(table("A", {"16x16": 10}), table("B", {"8x8": 10} | outcomes, **shared))
    assert cell(result, "A", "B")["outcome"] == outcome
    assert math.isnan(cell(result, "A", "B")["slowdown"]) == (outcome != "pruned")
    assert result.portable["local_size"][0] == ("16x16" if outcome == "pruned" else "")


@pytest.mark.parametrize(
    ("outcomes", "winner"),
    [
        ({"8": [9.0], "16": timed(10, role="winner")}, "16"),
        ({"8": [9.0], "default": timed(10, role="winner")}, "default"),
        ({"8": timed(9, status="pruned"), "16": 10}, "16"),
        ({"8": timed(1, status="wrong"), "16": 10}, "16"),
        ({"default": 9.9, "16": 10}, "16"),
        ({"default": 5, "16": 10}, "default"),
        ({"default": "wrong", "16": "crashed"}, ""),
    ],
)
def test_who_wins(outcomes, winner):
    result = compare(table("A", outcomes))
    assert result.winners["local_size"].tolist() == [winner]
    assert not (result.trials["slowdown"] < 1).any()


@pytest.mark.parametrize(
    ("other", "problems", "note"),
    [
        ({"source": "b" * 12}, 2, "Different kernel sources"),
        ({"source": "a" * 12, "cold": "yes"}, 2, "Cold and warm"),
        ({}, 1, "no source"),
    ],
)
def test_unlike_reports_are_flagged(other, problems, note):
    result = compare(table("A", {"8": 1}, source="a" * 12), table("B", {"8": 2}, **other))
    assert result.winners["problem"].nunique() == problems
    assert len(result.matrix) == 4 / problems
    assert result.notes["note"].str.contains(note).tolist() == [True] * problems


def test_a_size_that_was_ever_wrong_in_a_report_does_not_win():
    result = compare(pd.concat([table("A", {"8": "wrong"}), table("A", {"8": 1, "16": 2})]))
    assert result.winners["local_size"].tolist() == ["16"]
    assert "repeats" in result.notes["note"][0]


outcomes = st.dictionaries(
    st.sampled_from(["8", "16", "32", "32 T=2"]), st.integers(1, 9) | st.just("wrong"), min_size=1
)


@quick
@given(st.lists(outcomes, min_size=2, max_size=4))
def test_the_size_to_ship_agrees_with_trying_every_size(devices):
    times = [{size: t for size, t in device.items() if t != "wrong"} for device in devices]
    worst = {
        size: max(device[size] / min(device.values()) for device in times)
        for size in set.intersection(*map(set, times))
    }
    result = compare([table(f"GPU {n}", device) for n, device in enumerate(devices)])
    (row,) = result.portable.itertuples()
    assert row.shared_candidates == len(worst)
    assert len(result.matrix) == len(devices) * sum(map(bool, times))
    if worst:
        assert row.worst_slowdown == min(worst.values())
        assert row.worst_slowdown == worst[f"{row.local_size} {row.parameters}".strip()]


@pytest.mark.parametrize(
    ("after", "verdict"),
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
def test_verdicts(after, verdict):
    result = compare(table("A", {"8": 100}), table("A", {"16": after}, driver="2.0"))
    assert result.verdicts["verdict"].tolist() == [verdict]
    assert result.winners["driver"].tolist() == ["2.0"]


def test_noise_is_rarely_called_a_change():
    times = np.random.default_rng(1).lognormal(0, 0.1, (500, 2, 6))
    assert sum(judge(*pair).verdict in ("faster", "slower") for pair in times) <= 10


samples = st.lists(st.floats(0, 1e9), max_size=12)


@quick
@given(samples, samples)
def test_swapping_the_reports_swaps_the_verdict(before, after):
    forward = judge(before, after).verdict
    opposite = {"faster": "slower", "slower": "faster"}.get(forward, forward)
    assert judge(after, before).verdict == opposite


def test_an_order_taken_from_file_names_is_flagged(tmp_path):
    paths = [saved(tmp_path / f"{name}.csv", "A", {"8": 1}) for name in ("before", "after")]
    assert "file names" in compare(tmp_path).notes["note"][0]
    assert compare(paths).notes.empty


def test_leading_sizes(tmp_path):
    first = {"1": [1.0], "2": 8, "4": timed(5, role="tied"), "8 T=2": timed(4, role="winner")}
    saved(tmp_path / "a.csv", "A", first)
    second = {"default": timed(1, role="winner"), "3": "wrong", "4": 9}
    saved(tmp_path / "b.csv", "B", second, driver_choice="64")
    frame = read_reports([tmp_path])
    expected = [((64,), {}), ((8,), {"T": "2"}), ((4,), {}), ((1,), {})]
    assert leading_sizes(frame, "blur", (1024,)) == expected
    assert leading_sizes(frame, "blur", (512,)) == []


@pytest.mark.parametrize(
    ("report", "message"),
    [
        (3, "but got int"),
        ([], "No report"),
        (table("A", {"8": 1}).drop(columns="status"), "lacks status"),
        (table("A", {"8": 1})[:0], "no rows"),
    ],
)
def test_what_is_no_report(report, message):
    with pytest.raises(ReportError, match=message):
        compare(report)
