"""Sizes that are tried however slow they look, for the sake of the checks and of lookups."""

from functools import partial

from autotune.search import shapes
from autotune.search.constants import SHAPES
from autotune.search.study import Search
from autotune.tuning.outcome import is_group_aware
from autotune.tuning.setup import Setup


def try_odd_shapes(setup: Setup, search: Search) -> None:
    """A blind kernel is right at every shape, so only its padding is put to the test."""
    whole, trials = setup.global_size, search.trials.values()
    if setup.pads:
        search.measure_shapes(partial(shapes.padded_shapes, global_size=whole))
    if setup.pads or setup.splits:  # for those who can make only the plain launch
        search.measure_shapes(partial(shapes.dividing_shapes, global_size=whole))
    if setup.splits and (right := [t for t in trials if t.right and not t.candidate.is_default]):
        fastest = min(right, key=lambda trial: trial.median_us).candidate.local_size
        search.measure_shapes(
            lambda sizes, prior, tried: shapes.dividing_shapes(
                sizes, prior + shapes.doublings_from(fastest, sizes), tried, whole
            )
        )
    if not is_group_aware(setup, trials):
        return
    search.measure_shapes(partial(shapes.odd_shapes, global_size=whole))
    search.measure_shapes(lambda sizes, *_: shapes.largest_shapes(sizes, whole))
    # Lookups will have only checked sizes to choose from, and these fit nearly any global size.
    quick_us = SHAPES.cpu_quick_us if setup.hardware.cpu else SHAPES.gpu_quick_us
    if any(trial.right and trial.median_us < quick_us for trial in trials):
        search.measure_shapes(lambda sizes, *_: shapes.small_shapes(sizes))
