import pandas as pd
import pytest

from autotune.report.compare.comparison import compare
from tests.report.support import (
    table,
    timed,
)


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
