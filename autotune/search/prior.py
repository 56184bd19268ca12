"""The prior mean of a local size's time, and which sizes behave alike.

The search and the run-time lookup both fit a Gaussian process on these. Times are logarithms.
"""

import math
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from autotune.search.constants import CPU, GPU, MODEL, Fitted
from autotune.sizes import Size
from autotune.space.limits import Sizes

Floats = NDArray[np.float32]


class Hardware(NamedTuple):
    """What the search knows of a device and of a kernel's limits on it."""

    cpu: bool
    compute_units: int
    multiple: int  # the kernel's preferred multiple
    group_limit: int
    refitted: Fitted | None = None  # replaces the constants for this kind of device

    @property
    def fitted(self) -> Fitted:
        """The fitted constants in force."""
        return self.refitted or (CPU if self.cpu else GPU)


def describe(sizes: Sizes, global_size: Size, hardware: Hardware) -> tuple[Floats, Floats]:
    """Features (one column a size, in length scales) and the prior mean of the log time."""
    fitted = hardware.fitted
    weights, scales = fitted.prior, fitted.length_scales
    sides = sizes.T.astype(np.float32, order="C")
    whole = np.array(global_size, np.float32)[:, None]
    items = reduce(np.multiply, sides)  # quicker than prod() over so few rows
    groups = reduce(np.multiply, np.ceil(whole / sides))
    log_sides, log_items = np.log2(sides), np.log2(items)

    # A GPU fills its SIMD lanes from the whole group, a CPU only along the first axis.
    if hardware.cpu:
        width, lanes_used = MODEL.cpu_vector_items, sides[0]
        small_group = _octaves_below(weights.full_group_vectors * width, log_items) ** 2
    else:
        width, lanes_used = hardware.multiple, items
        full_group = min(weights.full_group_vectors * width, hardware.group_limit)
        small_group = _octaves_below(full_group, log_items)
    idle_lanes = np.log(np.ceil(lanes_used / width) * width / lanes_used)
    alignment = sizes[:, 0] & -sizes[:, 0]  # the largest power of two that divides the first side
    misaligned = np.maximum(0, np.log2(width / alignment, dtype=np.float32))

    prior = weights.idle_lanes * idle_lanes
    prior += weights.small_group * small_group
    prior += weights.narrow_row * _octaves_below(weights.full_row_vectors * width, log_sides[0])
    prior += weights.misaligned * misaligned
    prior += weights.few_groups * np.log1p(hardware.compute_units / groups)
    if not hardware.cpu:
        over_limit = np.float32(weights.over_limit) * (items > hardware.group_limit)
        prior += weights.depth * log_sides[2:].sum(axis=0) + over_limit
    work = np.float32(math.prod(global_size))
    prior += np.log(groups * items / work)  # what padding adds

    features = [
        log_sides[0] / scales.first_side_octaves,
        *(log_sides[1:] / scales.other_side_octaves),
        log_items / scales.items_octaves,
        idle_lanes / scales.idle_lanes,
        misaligned / scales.misaligned_octaves,
    ]
    return np.array(features), prior


def soften(log_ratio: NDArray[Any]) -> NDArray[Any]:
    """Compress large slow-downs: how much a bad size loses says little about the good ones."""
    knee = MODEL.softening_log_time
    return np.asarray(knee * np.log1p(log_ratio / knee))


def correlation(a: Floats, b: Floats) -> Floats:
    """The Matérn 3/2 correlation of each column of `a` (rows) with each column of `b`."""
    squared = (-2 * a.T) @ b
    squared += (a * a).sum(axis=0)[:, None]
    squared += (b * b).sum(axis=0)
    distance = np.sqrt(np.abs(squared, out=squared), out=squared)
    result: Floats = np.exp(-distance)
    distance += 1
    result *= distance
    return result


def _octaves_below(enough: float, log_counts: Floats) -> Floats:
    octaves: Floats = np.maximum(0, np.log2(np.float32(enough)) - log_counts)
    return octaves
