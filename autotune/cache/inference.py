"""The likely fastest size at a global size that nobody tuned, by the nearest ones that were."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from autotune.cache.landscape import Landscape, split_cost_us
from autotune.cache.trust import Pair, Portable
from autotune.opencl.devices import DeviceInfo
from autotune.search.constants import INFERENCE
from autotune.search.prior import Hardware
from autotune.sizes import Size, are_near, round_up
from autotune.space.limits import Limits, Sizes, combine

Usable = Callable[[Pair], list[Portable]]  # a run's sizes that are trusted and legal today

_NEIGHBOURS = 3
_FALLBACK_RUNS = 32  # the newest, whose sizes are tried where none of the neighbours' fits
_REGIONS_PER_OCTAVE = 2  # global sizes this close share their neighbours, and so one model
_OLD_DRIVER_REGIONS = 8  # how much further away an entry of another driver counts as
_REMEMBERED = 512


class Checked:
    """Sizes that were seen to be right, as arrays."""

    def __init__(self, pairs: Sequence[Pair], usable: Usable) -> None:
        found = {
            (p.seen.local_size, p.one_group, p.may_pad) for pair in pairs for p in usable(pair)
        }
        rows, shape = sorted(found), (len(found), len(pairs[0][0].global_size))
        self._sizes = np.array([row[0] for row in rows], np.int64).reshape(shape)
        self._one_group = np.array([row[1] for row in rows], bool).reshape(shape)
        self._may_pad = np.array([row[2] for row in rows], bool)[:, None]

    def fitting(self, global_size: Size, pad: Sequence[bool] | None) -> Sizes:
        """Those that divide the global size, except on the axes that may be padded."""
        whole = np.array(global_size)
        misfit = whole % self._sizes != 0
        if pad:
            misfit &= ~(self._may_pad & pad)
        misfit |= self._one_group & (whole > self._sizes)
        return np.asarray(self._sizes[~misfit.any(axis=1)])


class Atlas:
    """The entries of one build with the same number of axes, newest first."""

    def __init__(
        self, pairs: Sequence[Pair], device: DeviceInfo, limits: Limits, usable: Usable
    ) -> None:
        self._pairs, self._limits, self._usable = pairs, limits, usable
        self._hardware = Hardware(
            device.type == "cpu", device.compute_units, limits.multiple, limits.group
        )
        places = np.log2(np.array([entry.global_size for entry, _ in pairs], np.float32))
        self._places = list(places.T.copy() * _REGIONS_PER_OCTAVE)  # by axis
        is_old = np.array([entry.driver != device.driver for entry, _ in pairs], np.float32)
        self._staleness = _OLD_DRIVER_REGIONS * is_old
        self._neighbourhood = functools.lru_cache(_REMEMBERED)(self._fit)

    def around(self, global_size: Size) -> "Neighbourhood":
        distance = self._staleness
        for places, side in zip(self._places, global_size, strict=True):
            distance = distance + abs(places - round(math.log2(side) * _REGIONS_PER_OCTAVE))
        nearest = []
        for _ in range(min(_NEIGHBOURS, len(distance))):
            nearest.append(int(distance.argmin()))
            distance[nearest[-1]] = np.inf
        return self._neighbourhood(tuple(nearest))

    @functools.cached_property
    def checked(self) -> Checked:
        return Checked(self._pairs[:_FALLBACK_RUNS], self._usable)

    def _fit(self, nearest: tuple[int, ...]) -> "Neighbourhood":
        pairs = [self._pairs[place] for place in nearest]
        return Neighbourhood(pairs, self._limits, self._hardware, self._usable)


class Neighbourhood:
    def __init__(
        self, pairs: Sequence[Pair], limits: Limits, hardware: Hardware, usable: Usable
    ) -> None:
        self._pairs, self._limits, self._usable = pairs, limits, usable
        self._landscape = Landscape.fit(pairs, hardware)
        self._clear_gain = (
            INFERENCE.cpu_gain_log_time if hardware.cpu else INFERENCE.gpu_gain_log_time
        )
        self.pad = tuple(pairs[0][0].pad)
        self._most = min(limits.group, *(entry.kernel_limit for entry, _ in pairs))

    @functools.cached_property
    def checked(self) -> Checked:
        return Checked(self._pairs, self._usable)

    def reaches(self, global_size: Size) -> bool:
        """Further off, a small size may win only because there was too little work for more."""
        return any(are_near(entry.global_size, global_size) for entry, _ in self._pairs)

    def best_of(self, sizes: Sizes, global_size: Size) -> Size | None:
        return self._landscape.best(sizes, global_size)[0] if len(sizes) else None

    def best_legal(self, global_size: Size) -> Size | None:
        """Of all sizes, tried or not. None if the driver's choice promises as much."""
        return self._best_single(global_size)[0]

    def best_split(self, global_size: Size, among: Sizes | None = None) -> Size | None:
        """A shape that is worth the further launches for its edges."""
        sides = self._limits.sides(global_size, (False,) * 3, split=True)
        sizes = combine(sides, self._most) if among is None else among
        edges_us = split_cost_us(sizes, global_size, self._landscape.hardware)
        if not (splits := edges_us > 0).any():
            return None
        entry, variant = self._pairs[0]
        whole_us = variant.seen[0].time_us * math.prod(global_size) / math.prod(entry.global_size)
        extra = np.log1p(edges_us[splits] / whole_us)
        size, expected = self._landscape.best(sizes[splits], global_size, extra)
        to_beat = self._best_single(global_size)[1] - self._clear_gain
        return size if expected < to_beat else None

    def _best_single(self, global_size: Size) -> tuple[Size | None, float]:
        """And its expected log time. A guess must promise clearly more than the driver's choice."""
        sides = self._limits.sides(global_size, (False,) * 3)
        size, expected = self._landscape.best(combine(sides, self._most), global_size)
        row, row_expected = self._drivers_row(global_size, sides[0])
        if expected < row_expected - self._clear_gain:
            return size, expected
        # PoCL may spread a group over several axes, and then does better than any row.
        has_choice = len(global_size) > 1 and math.prod(global_size) > INFERENCE.small_launch_items
        return None if self._landscape.hardware.cpu and has_choice else row, row_expected

    def _drivers_row(self, global_size: Size, firsts: Sizes) -> tuple[Size | None, float]:
        """NVIDIA's and Intel's drivers take the longest row that divides the first axis. If that is
        short, NVIDIA's goes past the kernel's limit, which only None can ask for.
        """
        most, axes = self._most, len(global_size)
        row = (int(firsts[firsts <= most][-1]), 1, 1)[:axes]
        is_past_limit = (
            not self._landscape.hardware.cpu
            and row[0] < self._limits.multiple
            and firsts[-1] > most
        )
        # The model has seldom seen odd rows. Long ones do about as well as a full one.
        like = (most, 1, 1)[:axes] if is_past_limit or 2 * row[0] > most else row
        expected = self._landscape.best(
            np.array([like]), round_up(global_size, like, (True,) * axes)
        )[1]
        return None if is_past_limit else row, expected

    def lost_to_default(self, size: Size, ratio: float) -> bool:
        """In the nearest run, this size took that many times as long as the default launch."""
        entry, variant = self._pairs[0]
        return 0 < ratio * entry.default_us < entry.time_us(size, variant)
