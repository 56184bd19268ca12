import math

import pytest

from autotune.report.compare.comparison import compare
from tests.report.support import (
    table,
    timed,
)


def cell(result, tuned_on, run_on):
    return result.matrix.set_index(["tuned_on", "run_on"]).loc[tuned_on, run_on]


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
