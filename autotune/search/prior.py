"""What we believe about work-groups before measuring, and which of them behave alike.

The search and the run-time lookup both fit a Gaussian process on these. Times are logarithms.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from autotune.sizes import Size
from autotune.space.limits import Sizes

Floats = NDArray[np.float32]

_SOFTNESS = 1.3
_CPU_VECTOR = 16  # floats in the widest SIMD register


class Belief(NamedTuple):
    """Variances of the unknown level, of the prior's scale and of the smooth remainder."""

    offset: float
    slope: float
    signal: float
    noise: float  # the standard deviation of one observation


class Hardware(NamedTuple):
    cpu: bool
    compute_units: int
    multiple: int  # the kernel's preferred multiple
    group_limit: int

    @property
    def belief(self) -> Belief:
        signal, noise = (0.15, 0.05) if self.cpu else (0.08, 0.01)
        return Belief(offset=1, slope=0.2, signal=signal, noise=noise)


def describe(sizes: Sizes, global_size: Size, hardware: Hardware) -> tuple[Floats, Floats]:
    """Features (one column a size, in units of "clearly different") and the expected log time."""
    sides = sizes.T.astype(np.float32, order="C")
    whole = np.array(global_size, np.float32)[:, None]
    first, items = sides[0], sides.prod(axis=0)
    groups = np.ceil(whole / sides).prod(axis=0)
    padding = np.log(groups * items / whole.prod())
    # A GPU fills its SIMD lanes from the whole group, a CPU only along the first axis.
    width, filler = (_CPU_VECTOR, first) if hardware.cpu else (hardware.multiple, items)
    idle = np.log(np.ceil(filler / width) * width / filler)
    log_sides, log_items = np.log2(sides), np.log2(items)
    misaligned = np.maximum(0, np.log2(width / (sizes[:, 0] & -sizes[:, 0]), dtype=np.float32))
    # Too few groups leave compute units without work.
    starved = np.log1p(hardware.compute_units / groups)
    if hardware.cpu:
        small = np.maximum(0, np.log2(np.float32(16 * width)) - log_items)
        narrow = np.maximum(0, np.log2(np.float32(4 * width)) - log_sides[0])
        prior = 0.3 * idle + 0.03 * small**2 + 0.04 * narrow + 0.008 * misaligned + starved
    else:
        enough = np.float32(min(4 * width, hardware.group_limit))
        small = np.maximum(0, np.log2(enough) - log_items)
        narrow = np.maximum(0, np.log2(np.float32(width / 2)) - log_sides[0])
        prior = 1.1 * idle + 0.17 * small + 0.045 * narrow + 0.008 * misaligned + 0.25 * starved
        prior += 0.005 * log_sides[2:].sum(axis=0) + (items > hardware.group_limit) * np.float32(
            0.05
        )
    features = np.array(
        [log_sides[0] / 1.4, *(log_sides[1:] / 3), log_items / 2, idle / 0.7, misaligned / 11]
    )
    return features, prior + padding


def soften(log_ratio: NDArray[Any]) -> NDArray[Any]:
    """Compress large slow-downs: how much a bad size loses says little about the good ones."""
    return np.asarray(_SOFTNESS * np.log1p(log_ratio / _SOFTNESS))


def similarity(a: Floats, b: Floats) -> Floats:
    """A Matérn 3/2 correlation for each column of `a` (rows) with each column of `b`."""
    squared = (-2 * a.T) @ b
    squared += (a * a).sum(axis=0)[:, None]
    squared += (b * b).sum(axis=0)
    distance = np.sqrt(np.abs(squared, out=squared), out=squared)
    result: Floats = np.exp(-distance)
    distance += 1
    result *= distance
    return result
