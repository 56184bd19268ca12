import numpy as np
import pytest

import autotune
from autotune import Problem, ProblemError
from tests.support import DOUBLE, PARTIAL_SUMS, doubling


def test_outputs_whose_length_follows_the_candidate_need_observe(source, tune):
    def args(c):
        return [values, 60, np.zeros(60 // c.local_size[0], np.int32)]

    values, kernel = np.arange(60, dtype=np.int32), source(PARTIAL_SUMS)
    with pytest.raises(ProblemError, match="Give `observe`"):
        tune(Problem(kernel, 60, args))
    for reference in (None, {2: [1770]}, np.int64(1770), (5,)):
        result = tune(Problem(kernel, 60, args, observe=lambda a: a[2].sum(), reference=reference))
        assert not result.rejected and result.speedup


@pytest.mark.parametrize("observe", [lambda args: None, lambda args: args[0].sum()])
def test_an_observe_that_sees_no_output_is_refused(source, tune, observe):
    with pytest.raises(autotune.CheckError, match="would pass any size"):
        tune(doubling(source(DOUBLE), observe=observe))
