"""The answers for one build of one kernel on one device."""

import functools
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from autotune.cache.entry import PRODUCT, Build, Entry
from autotune.cache.infer import Landscape
from autotune.code import Macros
from autotune.errors import NoSafeSizeError
from autotune.limits import Limits, Sizes, combine
from autotune.model import Floats, Hardware
from autotune.opencl.devices import DeviceInfo
from autotune.sizes import Size, divides, format_size, round_up

Origin = Literal["measured", "inferred", "default"]

_NEIGHBOURS = 3
_CLEAR_GAIN = 0.1
_REMEMBERED = 512
_REGIONS_PER_OCTAVE = 2


@dataclass(frozen=True)
class Launch:
    local_size: Size | None
    global_size: Size
    macros: Macros = field(default_factory=dict)
    origin: Origin = "default"

    @property
    def options(self) -> list[str]:
        """The macros as build options, to add to the kernel's own."""
        return [f"-D{name}={value}" for name, value in self.macros.items()]


def belongs(entry: Entry, macros: Macros) -> bool:
    """The kernel has the entry's options, apart from the macros that were tuned."""
    if not (tuned := entry.builds[0].macros):
        return entry.macros == macros
    return all(
        entry.macros.get(name) == macros.get(name)
        for name in {*entry.macros, *macros}
        if name not in tuned
    )


def measured_size(build: Build, global_size: Size, wrong: Collection[Size]) -> Size | None:
    """The best that divides. One that went wrong at another global size is the last choice."""
    fitting = [seen.local_size for seen in build.seen if divides(seen.local_size, global_size)]
    return min(fitting, key=wrong.__contains__, default=None)


class Table:
    def __init__(
        self, entries: Sequence[Entry], macros: Macros, device: DeviceInfo, limits: Limits | None
    ) -> None:
        """`entries` are the kernel's, oldest first. `limits` are today's, if a build is at hand."""
        self._macros, self._device = macros, device
        self._own: list[tuple[Entry, Build]] = [  # what was seen of this very build
            (entry, build)
            for entry in entries
            for build in entry.builds
            if not build.macros or all(macros.get(n) == v for n, v in build.macros.items())
        ]
        self._limits = limits or _recorded_limits(self._own, device)
        self._wrong = {size for _, build in self._own if build.wrong for size in build.wrong_sizes}
        self._own = [(entry, build) for entry, build in self._own if build.right]
        self._exact = {e.global_size: (e, b) for e, b in self._own if e.driver == device.driver}
        self._restricted = any(entry.restricted for entry in entries)
        self._tied = {name: axis for entry in entries for name, axis in entry.tied.items()}
        self._neighbourhood = functools.lru_cache(_REMEMBERED)(self._find_neighbourhood)
        self._usable = functools.cache(self._find_usable)
        self._landscape = functools.lru_cache(_REMEMBERED)(self._fit)
        self._checked = functools.lru_cache(_REMEMBERED)(self._rank_checked)

    def local_size(self, global_size: Size) -> tuple[Size | None, Origin]:
        """What can be launched with exactly this global size."""
        if exact := self._exact.get(global_size):
            entry, build = exact
            if entry.default_wins and build is entry.builds[0] and not self._restricted:
                return None, "measured"
            # It ran on this very driver, so it may exceed the kernel limit that is reported.
            size = measured_size(build, global_size, self._wrong)
            if size and not self._device.limits.objections(size, global_size):
                return size, "measured"
        if size := next(self._grid_launches(global_size), None):
            return size, "measured"
        if size := self._infer(global_size):
            return size, "inferred"
        return self._last_resort(global_size), "default"

    def whole(self, entry: Entry, current: bool) -> tuple[Size | None, Size] | None:
        """The entry's best local and global size. One from an old driver must be legal today."""
        if entry.launches_default and not self._restricted:
            return None, entry.global_size
        seen = entry.builds[0].seen
        usable = [s for s in seen if current or self._legal(s.local_size, entry)]
        for local_size, _, launch_size in sorted(usable, key=lambda s: s.local_size in self._wrong):
            if divides(local_size, launch_size or entry.global_size):
                return local_size, launch_size or entry.global_size
        return None

    def padded(self, global_size: Size) -> tuple[Size, Size] | None:
        """The best local size with the global size rounded up to it, if padding is known to work."""
        nearest = self._neighbourhood(_region(global_size))
        pad = tuple(self._own[nearest[0]][0].pad) if nearest else ()
        if not any(pad) or len(sizes := self._checked(nearest)) == 0:
            return None
        sizes = sizes[~(np.array(global_size) % sizes)[:, ~np.array(pad)].any(axis=1)]
        if not len(sizes):
            return None
        size = self._landscape(nearest).best(sizes, global_size)[0]
        return size, round_up(global_size, size, pad)

    def _grid_launches(self, global_size: Size) -> Iterator[Size]:
        for entry, build in self._grids:
            for seen in build.seen:
                if seen.launch_size == global_size and self._legal(seen.local_size, entry):
                    yield seen.local_size

    @functools.cached_property
    def _grids(self) -> list[tuple[Entry, Build]]:
        return [pair for pair in reversed(self._own) if pair[0].grid]

    def _infer(self, global_size: Size) -> Size | None:
        if not (nearest := self._neighbourhood(_region(global_size))):
            return None
        entry, build = self._own[nearest[0]]
        first = build.seen[0].local_size
        # Hardly another problem: after a driver update, or a size very near, the winner stands.
        if (
            entry.global_size == global_size
            and divides(first, global_size)
            and self._legal(first, entry)
        ):
            return None if entry.default_wins and not self._restricted else first
        if self._restricted or self._tied or self._limits.required:
            sizes = self._checked(nearest)
            if not len(sizes := sizes[~(np.array(global_size) % sizes).any(axis=1)]):
                return self._any_checked(global_size)
            return self._landscape(nearest).best(sizes, global_size)[0]

        sizes = combine(self._limits.sides(global_size, (False,) * 3), self._limits.group)
        cautious = entry.follows_size or entry.uses_groups
        if cautious:
            sizes = sizes[_like_checked(sizes, self._checked(nearest), entry.follows_size)]
        elif self._largest_run(nearest) < self._limits.group:
            sizes = sizes[sizes.prod(axis=1) <= self._largest_run(nearest)]
        if not len(sizes):
            return self._any_checked(global_size)
        landscape = self._landscape(nearest)
        size, expected = landscape.best(sizes, global_size)
        if not entry.follows_size and self._driver_does_better(global_size, expected, landscape):
            return None
        return size

    def _driver_does_better(self, global_size: Size, expected: float, landscape: Landscape) -> bool:
        """Where the first axis has no good divisor, a driver may take a row past the kernel's limit."""
        limits = self._limits
        if limits.group >= limits.device_group:
            return False
        sides = limits.sides(global_size[:1], (False,))[0]
        if sides[-1] <= limits.group or sides[sides <= limits.group][-1] >= 2 * limits.multiple:
            return False
        row = np.array([(limits.group, 1, 1)[: len(global_size)]])
        return expected > landscape.best(row, (4 * limits.group, *global_size[1:]))[1] - _CLEAR_GAIN

    def _any_checked(self, global_size: Size) -> Size | None:
        """The near entries have no size that fits; a far one may."""
        for number in self._usable(len(global_size))[0]:
            entry, build = self._own[number]
            for seen in build.seen:
                if divides(seen.local_size, global_size) and self._legal(seen.local_size, entry):
                    return seen.local_size
        return None

    def _last_resort(self, global_size: Size) -> Size | None:
        limits = self._limits
        size = limits.required[: len(global_size)] if limits.required else None
        if self._tied:
            size = size or self._size_of_macros(len(global_size))
        if not (self._restricted or self._tied or limits.required):
            return None
        if size and not self._restricted and not limits.objections(size, global_size):
            return size
        if self._restricted:
            why = "some sizes gave wrong output or were ruled out, and none seen to be right fits"
        else:
            why = f"this build needs {format_size(size) if size else 'a size that was not tuned'}"
        raise NoSafeSizeError(
            f"No local size is safe for the global size {format_size(global_size)}: {why}. "
            "Tune the kernel for this global size, and build it with the macros from best_launch()."
        )

    def _size_of_macros(self, axes: int) -> Size | None:
        """The size that a build was made for, where its macros name every side."""
        sides = {
            0 if axes == 1 and axis == PRODUCT else axis: self._macros.get(name, "")
            for name, axis in self._tied.items()
        }
        if -1 in sides or not all(sides.get(axis, "").isdecimal() for axis in range(axes)):
            return None
        size = tuple(int(sides[axis]) for axis in range(axes))
        return size if min(size) > 0 else None

    def _legal(self, size: Size, entry: Entry) -> bool:
        shrunk = entry.follows_size and self._limits.local_bytes < entry.local_bytes
        return not (shrunk or size in self._wrong or self._limits.objections(size, size))

    def _find_usable(self, axes: int) -> tuple[list[int], Floats]:
        numbers = [
            number
            for number, (entry, _) in enumerate(self._own)
            if len(entry.global_size) == axes and not entry.grid
        ][::-1]
        places = np.array([self._own[number][0].global_size for number in numbers], np.float32)
        old = np.array([self._own[n][0].driver != self._device.driver for n in numbers], np.float32)
        return numbers, np.vstack([np.log2(places.reshape(-1, axes).T), 4 * old])

    def _find_neighbourhood(self, region: tuple[int, ...]) -> tuple[int, ...]:
        numbers, places = self._usable(len(region))
        centre = np.array([*region, 0], np.float32)[:, None] / _REGIONS_PER_OCTAVE
        distance = np.abs(places - centre).sum(axis=0)
        near = np.arange(len(numbers))
        if len(near) > _NEIGHBOURS:
            near = np.sort(distance.argpartition(_NEIGHBOURS)[:_NEIGHBOURS])
        return tuple(numbers[place] for place in near[distance[near].argsort(kind="stable")])

    def _fit(self, nearest: tuple[int, ...]) -> Landscape:
        device, limits = self._device, self._limits
        hardware = Hardware(
            device.type == "cpu", device.compute_units, limits.multiple, limits.group
        )
        return Landscape.fit([self._own[number] for number in nearest], hardware)

    def _rank_checked(self, nearest: tuple[int, ...]) -> Sizes:
        pairs = [self._own[number] for number in nearest]
        sizes = {s.local_size: e for e, build in pairs for s in build.seen}
        legal = [size for size, entry in sizes.items() if self._legal(size, entry)]
        return np.array(legal, np.int64).reshape(-1, len(pairs[0][0].global_size))

    def _largest_run(self, nearest: tuple[int, ...]) -> int:
        """A size within every reported limit may still be refused."""
        return min(self._own[number][0].kernel_limit for number in nearest)


def _recorded_limits(own: Sequence[tuple[Entry, Build]], device: DeviceInfo) -> Limits:
    if not own:
        return device.limits
    entry, build = own[-1]
    required = (*build.seen[0].local_size, 1, 1)[:3] if entry.required and build.right else None
    return replace(
        device.limits, kernel_group=entry.kernel_limit, multiple=entry.multiple, required=required
    )


def _region(global_size: Size) -> tuple[int, ...]:
    """Global sizes this close share their neighbours, and so one fitted model."""
    return tuple(round(math.log2(side) * _REGIONS_PER_OCTAVE) for side in global_size)


def _like_checked(sizes: Sizes, checked: Sizes, bounded: bool) -> np.typing.NDArray[np.bool_]:
    """For a kernel that can tell sizes apart: those with no trait that the checks never saw.

    If 1024 was the only global size tuned, every size checked was a power of two.
    """
    if not len(checked):
        return np.zeros(len(sizes), bool)
    items, known = sizes.prod(axis=1), checked.prod(axis=1)
    keep = (items >= known.min()) & (items <= known.max())
    for side, seen in zip(sizes.T, checked.T, strict=True):
        keep &= (side >= seen.min()) & (side <= seen.max())
        if not (seen & (seen - 1)).any():
            keep &= side & (side - 1) == 0
        if not ((seen > 1) & (seen & 1 == 1)).any():
            keep &= (side == 1) | (side & 1 == 0)
    if bounded:  # its __local arguments must fit, as they did for a size at least as large
        keep &= (sizes[:, None] <= checked).all(axis=2).any(axis=1)
    return keep  # type: ignore[no-any-return]
