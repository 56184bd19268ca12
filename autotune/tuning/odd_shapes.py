"""Sizes that are tried however slow they look, for the sake of the checks and of lookups."""

from functools import partial

from autotune.search import shapes
from autotune.search.study import Search
from autotune.tuning.outcome import is_restricted
from autotune.tuning.setup import Setup

_QUICK_US = 2000  # tiny groups may take 200 times as long


def try_odd_shapes(setup: Setup, search: Search) -> None:
    search.measure_shapes(partial(shapes.odd_shapes, global_size=setup.global_size))
    if setup.pads:
        search.measure_shapes(partial(shapes.unpadded_shapes, global_size=setup.global_size))
    trials = search.trials.values()
    quick = any(trial.right and trial.median_us < _QUICK_US for trial in trials)
    # Lookups will have only checked sizes to choose from, so give them some that fit anything.
    if quick and is_restricted(setup, trials):
        search.measure_shapes(lambda sizes, *_: shapes.small_shapes(sizes))
