"""Odd shapes, tried on purpose: agreement among look-alike sizes would prove little."""

import itertools

import numpy as np
from numpy.typing import NDArray

from autotune.search.constants import SHAPES
from autotune.search.prior import Floats
from autotune.sizes import Size
from autotune.space.limits import Sizes


def odd_shapes(
    sizes: Sizes, prior: Floats, tried: NDArray[np.bool_], global_size: Size
) -> list[int]:
    """Rows of `sizes` that have every trait that no tried size has, favouring fast ones."""
    items = sizes.prod(axis=1)
    traits = [items <= SHAPES.few_items]
    for side, whole in zip(sizes.T, global_size, strict=True):
        traits += [side == 2, (side % 2 == 1) & (side > 1), side & (side - 1) != 0, side < whole]
    traits += [a > b for a, b in itertools.permutations(sizes.T[:2], 2)]
    return _covering(traits, prior, tried)


def padded_shapes(
    sizes: Sizes, prior: Floats, tried: NDArray[np.bool_], global_size: Size
) -> list[int]:
    """Rows that pad each axis, as far as no tried size does."""
    return _covering(list((np.array(global_size) % sizes != 0).T), prior, tried)


def largest_shapes(sizes: Sizes, global_size: Size) -> list[int]:
    """The row of the largest group, and of the largest that leaves several on every axis."""
    items = sizes.prod(axis=1)
    several = (sizes < global_size).all(axis=1)
    return [int(items.argmax()), int((items * several).argmax())]


def _covering(
    traits: list[NDArray[np.bool_]], prior: Floats, tried: NDArray[np.bool_]
) -> list[int]:
    wanted = np.array(traits)
    wanted = wanted[wanted.any(axis=1) & ~wanted[:, tried].any(axis=1)]
    chosen = []
    while len(wanted):
        covers = wanted.sum(axis=0)
        row = int(np.where(covers, prior - SHAPES.trait_log_time * covers, np.inf).argmin())
        chosen.append(row)
        wanted = wanted[~wanted[:, row]]
    return chosen


def dividing_shapes(
    sizes: Sizes, prior: Floats, tried: NDArray[np.bool_], global_size: Size
) -> list[int]:
    """The most promising rows that divide the global size."""
    rows = np.flatnonzero(~np.any(np.array(global_size) % sizes, axis=1))
    best = rows[prior[rows].argsort(kind="stable")[: SHAPES.dividing_sizes]]
    return [int(row) for row in best[~tried[best]]]


def doublings_from(size: Size, sizes: Sizes) -> Floats:
    """How unlike that size each row is."""
    return np.asarray(np.abs(np.log2(sizes / size)).sum(axis=1), np.float32)


def small_shapes(sizes: Sizes) -> list[int]:
    """Rows of a few items along the first axis, for global sizes that no fast size divides."""
    rows = (sizes[:, 1:] == 1).all(axis=1) & np.isin(sizes[:, 0], SHAPES.small_sides)
    return [int(row) for row in np.flatnonzero(rows)]
