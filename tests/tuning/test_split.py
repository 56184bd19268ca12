import numpy as np
import pytest

import autotune
from autotune.cache import manage
from autotune.candidate import Candidate, Trial
from autotune.measure import finals
from autotune.measure.recorded import RecordedMeasurer
from tests.support import DOUBLE, TREE, build, doubling, passed, summing


@pytest.mark.needs("large groups")
def test_split_launches_are_searched_and_lookups_still_give_one_launch(tune, device):
    kernel = build(device, DOUBLE, "twice")
    result = tune(doubling(kernel, 100_003, split=True, global_offset=0), exhaustive=True)
    assert {"1", "2", "64"} <= passed(result) and not result.rejected
    assert result.split == (result.local_size not in ((1,), None))
    assert autotune.best_local_size(kernel, 100_003) in ((1,), None)
    assert autotune.best_launch(kernel, 100_003).global_size == (100_003,)
    assert next(manage.describe(manage.read_all()[0]))["split"] == result.split


def test_any_listed_shape_may_be_split_and_keeps_the_offset(tune, source):
    text = "kernel void count(global int *a) { a[get_global_id(1) * 13 + get_global_id(0)] += 1; }"
    expected = np.zeros((9, 13), np.int32)
    expected[2:, 3:] = 1
    fields = {"global_offset": (3, 2), "local_sizes": [(7, 3)], "reference": {0: expected}}
    result = tune(autotune.Problem(source(text), (10, 7), [0 * expected], split=True, **fields))
    assert (result.local_size, result.split) == ((7, 3), True)


def test_a_kernel_that_could_tell_is_not_split(tune, source):
    text = DOUBLE.replace("2 *", "get_global_size(0) *")
    with pytest.raises(autotune.ProblemError, match="cannot be split, as it calls get_global_size"):
        tune(doubling(source(text), split=True))
    with pytest.raises(autotune.ProblemError, match="split"):
        summing(source(TREE), split=True)


@pytest.mark.parametrize(("split_us", "wins"), [(99.9, False), (80, True)])
def test_a_split_launch_wins_only_if_measurably_faster(split_us, wins):
    cut, single = Candidate((64,)), Candidate((50,))
    trials = {cut: Trial(cut, "ok", (split_us,) * 3), single: Trial(single, "ok", (100,) * 3)}
    standings = finals.decide(
        RecordedMeasurer(trials.values()), [cut, single], None, splits=[cut], allowance_s=1
    )
    assert standings.winner == (cut if wins else single)
