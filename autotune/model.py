"""What we believe about work-groups before measuring, and which of them behave alike.

The search and the run-time lookup both fit a Gaussian process on these. Times are logarithms.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from autotune.limits import Sizes
from autotune.sizes import Size

Floats = NDArray[np.float32]

_CPU_VECTOR = 16  # floats in the widest SIMD register


@dataclass(frozen=True)
class Hardware:
    cpu: bool
    compute_units: int
    multiple: int  # the kernel's preferred multiple
    group_limit: int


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
        prior = 0.4 * idle + 0.03 * small**2 + 0.05 * narrow + 0.02 * misaligned + starved
    else:
        enough = np.float32(min(4 * width, hardware.group_limit))
        small = np.maximum(0, np.log2(enough) - log_items)
        narrow = np.maximum(0, np.log2(np.float32(width / 2)) - log_sides[0])
        prior = 0.6 * idle + 0.25 * small + 0.15 * narrow + 0.015 * misaligned + 0.2 * starved
    features = np.concatenate([log_sides / 3, [log_items / 2.5, idle / 0.7, misaligned / 8]])
    return features, prior + padding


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
