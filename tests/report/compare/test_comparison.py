import math

import pytest

from autotune.errors import ReportError
from autotune.report.compare.comparison import compare
from tests.report.support import (
    table,
)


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
