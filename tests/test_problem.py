import pytest

from autotune import Problem, ProblemError
from tests.support import DOUBLE


@pytest.mark.parametrize(
    "fields",
    [
        {"global_size": 0},
        {"global_size": (4, -1)},
        {"global_size": (1, 1, 1, 1)},
        {"global_size": 4.5},
        {"pad": (True, True)},
        {"reference": (2, 2)},
        {"parameters": {"A B": [1]}},
        {"parameters": {"A": ["1 -cl-fast-relaxed-math"]}},
        {"parameters": {"A": []}},
        {"rtol": -1},
        {"kernel": "kernel.cl"},
    ],
)
def test_bad_problems(source, fields):
    with pytest.raises(ProblemError, match=r"must be|needs one value"):
        Problem(**{"kernel": source(DOUBLE), "global_size": 4, **fields})
