"""Choosing a size for a global size that nobody tuned, from the nearest ones that were."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from autotune.cache.entry import Entry, Variant
from autotune.cache.landscape import Landscape
from autotune.opencl.devices import DeviceInfo
from autotune.search.prior import Hardware
from autotune.sizes import Size
from autotune.space.limits import Limits, Sizes, combine

Pair = tuple[Entry, Variant]
Legal = Callable[[Size, Entry], bool]

_NEIGHBOURS = 3
_REGIONS_PER_OCTAVE = 2  # global sizes this close share their neighbours, and so one model
_REMEMBERED = 512
_CLEAR_GAIN = 0.1


class Atlas:
    """The entries of one build with the same number of axes, newest first."""

    def __init__(
        self, pairs: Sequence[Pair], device: DeviceInfo, limits: Limits, legal: Legal
    ) -> None:
        self._pairs, self._limits, self._legal = pairs, limits, legal
        self._hardware = Hardware(
            device.type == "cpu", device.compute_units, limits.multiple, limits.group
        )
        places = np.log2(np.array([entry.global_size for entry, _ in pairs], np.float32))
        self._places = places.T.copy() * _REGIONS_PER_OCTAVE
        self._staleness = np.array([8 * (e.driver != device.driver) for e, _ in pairs], np.float32)
        self._neighbourhood = functools.lru_cache(_REMEMBERED)(self._fit)

    def around(self, global_size: Size) -> "Neighbourhood":
        region = tuple(round(math.log2(side) * _REGIONS_PER_OCTAVE) for side in global_size)
        return self._neighbourhood(self._nearest(region))

    @functools.cached_property
    def checked(self) -> Sizes:
        """Every size seen to be right that is legal today."""
        return _checked(self._pairs, self._legal)

    def _nearest(self, region: tuple[int, ...]) -> tuple[int, ...]:
        distance = np.abs(self._places - np.array(region, np.float32)[:, None]).sum(axis=0)
        distance += self._staleness
        nearest = []
        for _ in range(min(_NEIGHBOURS, len(distance))):
            nearest.append(int(distance.argmin()))
            distance[nearest[-1]] = np.inf
        return tuple(nearest)

    def _fit(self, nearest: tuple[int, ...]) -> "Neighbourhood":
        return Neighbourhood(
            [self._pairs[n] for n in nearest], self._limits, self._hardware, self._legal
        )


class Neighbourhood:
    def __init__(
        self, pairs: Sequence[Pair], limits: Limits, hardware: Hardware, legal: Legal
    ) -> None:
        self._pairs, self._limits, self._legal = pairs, limits, legal
        self._landscape = Landscape.fit(pairs, hardware)
        self.pad = tuple(pairs[0][0].pad)
        self._follows_size = any(entry.follows_size for entry, _ in pairs)
        self._tells_sizes_apart = self._follows_size or pairs[0][0].uses_groups
        self._most = min(limits.group, *(entry.kernel_limit for entry, _ in pairs))

    @functools.cached_property
    def checked(self) -> Sizes:
        return _checked(self._pairs, self._legal)

    def best_of(self, sizes: Sizes, global_size: Size, pad: Sequence[bool] = ()) -> Size | None:
        """The most promising of those that divide the axes that are not padded."""
        misfits = np.array(global_size) % sizes
        misfits[:, np.flatnonzero(pad)] = 0
        sizes = sizes[~misfits.any(axis=1)]
        return self._landscape.best(sizes, global_size)[0] if len(sizes) else None

    def best_legal(self, global_size: Size) -> Size | None:
        """Of all sizes, tried or not. None if the driver's choice promises more."""
        sides = self._limits.sides(global_size, (False,) * 3)
        sizes = self._like_checked(sides) if self._tells_sizes_apart else combine(sides, self._most)
        if not len(sizes):
            return None
        size, expected = self._landscape.best(sizes, global_size)
        if not self._follows_size and self._driver_does_better(global_size, sides[0], expected):
            return None
        return size

    def _like_checked(self, sides: list[Sizes]) -> Sizes:
        """The sizes with no trait that the checks never saw.

        If 1024 was the only global size tuned, every size checked was a power of two.
        """
        if not len(self.checked):
            return self.checked
        sides = [
            own[allowed[np.minimum(own, len(allowed) - 1)]]
            for own, allowed in zip(sides, self._familiar, strict=True)
        ]
        sizes = combine(sides, min(self._most, int(self._largest.prod(axis=1).max())))
        if self._follows_size:  # __local arguments fit if they did for a size as large
            sizes = sizes[(sizes.T[:, None] <= self._largest.T[:, :, None]).all(axis=0).any(axis=0)]
        return sizes

    @functools.cached_property
    def _familiar(self) -> list[np.ndarray]:
        """Per axis, whether each side is like one that was checked; false past the largest."""
        tables = []
        for seen in self.checked.T:
            side = np.arange(seen.max() + 2)
            allowed = side <= seen.max()
            if not (seen & (seen - 1)).any():
                allowed &= side & (side - 1) == 0
            if not (seen[seen > 1] % 2).any():
                allowed &= (side == 1) | (side % 2 == 0)
            tables.append(allowed)
        return tables

    @functools.cached_property
    def _largest(self) -> Sizes:
        """The checked sizes that no other exceeds on every axis."""
        rest, largest = self.checked, []
        while len(rest):
            largest.append(rest[rest.prod(axis=1).argmax()])
            rest = rest[(rest > largest[-1]).any(axis=1)]
        return np.array(largest)

    def _driver_does_better(self, global_size: Size, firsts: Sizes, expected: float) -> bool:
        """With no good divisor of the first axis, a driver may take a row past the kernel limit."""
        group = self._limits.group
        if firsts[-1] <= group or firsts[firsts <= group][-1] >= 2 * self._limits.multiple:
            return False
        row = np.array([(group, 1, 1)[: len(global_size)]])
        return expected > self._landscape.best(row, (4 * group, *global_size[1:]))[1] - _CLEAR_GAIN


def _checked(pairs: Sequence[Pair], legal: Legal) -> Sizes:
    sizes = {seen.local_size: entry for entry, variant in pairs for seen in variant.seen}
    usable = [size for size, entry in sizes.items() if legal(size, entry)]
    return np.array(usable, np.int64).reshape(-1, len(pairs[0][0].global_size))
