import numpy as np
import pytest

import autotune
from autotune import CheckError, Problem
from tests.support import DOUBLE, doubling, floats, statuses, with_quirk


def test_padding_without_a_bounds_check_is_caught(source, tune, runtime):
    kernel = source(DOUBLE)
    problem = doubling(kernel, 21, pad=True, local_sizes=[1, 2, 3, 7, 8, 32])
    result = tune(problem, device=runtime, exhaustive=True)
    assert {size for size, status in statuses(result).items() if status == "wrong"} == {
        "2",
        "8",
        "32",
    }
    assert "writes outside argument 1 (float* out): index 21 of 21" in result.rejected[0].reason
    assert autotune.best_launch(kernel, 63, runtime).global_size == (63,)


def test_a_write_before_the_start_is_caught(source, tune):
    kernel = source(with_quirk("if (size == 3 && i == 0) out[-1] = 5;"))
    (trial,) = tune(doubling(kernel), exhaustive=True).rejected
    assert "index -1 of 48" in trial.reason


def test_a_buffer_that_is_too_small_stops_the_run(source, tune):
    with pytest.raises(CheckError, match="too small"):
        tune(Problem(source(DOUBLE), 48, [floats(48), np.zeros(40, np.float32)]))
