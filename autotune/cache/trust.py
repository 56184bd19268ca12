"""What the evidence allows as an answer. Lookups, `run` and the C header only ask this module."""

import functools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from autotune.cache.entry import PRODUCT, Entry, Variant
from autotune.errors import NoSafeSizeError
from autotune.kernel.code import Macros
from autotune.opencl.devices import DeviceInfo
from autotune.sizes import Size, divides, format_size, three
from autotune.space.limits import Limits

if TYPE_CHECKING:
    from autotune.cache.inference import Atlas

Origin = Literal["measured", "inferred", "default"]


def measured_size(variant: Variant, global_size: Size, wrong: Collection[Size]) -> Size | None:
    """The best that divides. One that went wrong at another global size is the last choice."""
    fitting = [seen.local_size for seen in variant.seen if divides(seen.local_size, global_size)]
    return min(fitting, key=wrong.__contains__, default=None)


def sizes_without_source(entries: Sequence[Entry]) -> Iterator[tuple[Size, Size]]:
    """Global and local size, for a caller that cannot check today's limits. Oldest entry first.

    From the newest driver only: a size may have become illegal since an older one.
    """
    wrong = {size for entry in entries for size in entry.variants[0].wrong_sizes}
    restricted = any(entry.restricted for entry in entries)
    for entry in entries:
        size = measured_size(entry.variants[0], entry.global_size, wrong)
        if size and entry.driver == entries[-1].driver and (restricted or not entry.default_wins):
            yield entry.global_size, size


def may_change_unasked(entries: Sequence[Entry], global_size: Size) -> bool:
    """A program's arguments are fixed, and its results must not depend on the size."""
    if not entries or any(e.follows_size or any(v.wrong for v in e.variants) for e in entries):
        return False
    # A kernel that can tell sizes apart may agree at one global size and not at another.
    return not entries[0].uses_groups or any(entry.global_size == global_size for entry in entries)


class Evidence:
    """What is known of one build of one kernel on one device."""

    def __init__(
        self, entries: Sequence[Entry], macros: Macros, device: DeviceInfo, limits: Limits | None
    ) -> None:
        """`entries` are the kernel's, oldest first. `limits` are today's, if a build is at hand."""
        self._macros, self._device = macros, device
        self._own: list[tuple[Entry, Variant]] = [  # what was seen of this very build
            (entry, variant)
            for entry in entries
            for variant in entry.variants
            if not variant.macros or all(macros.get(n) == v for n, v in variant.macros.items())
        ]
        self._limits = limits or _recorded_limits(self._own, device)
        self._wrong = {
            size for _, variant in self._own if variant.wrong for size in variant.wrong_sizes
        }
        self._own = [(entry, variant) for entry, variant in self._own if variant.right]
        self._exact = {e.global_size: (e, b) for e, b in self._own if e.driver == device.driver}
        self._stale = {e.global_size: (e, b) for e, b in self._own if e.driver != device.driver}
        self._restricted = any(entry.restricted for entry in entries)
        self._tied = {name: axis for entry in entries for name, axis in entry.tied.items()}
        self._atlases: dict[int, Atlas | None] = {}  # by the number of axes

    def local_size(self, global_size: Size) -> tuple[Size | None, Origin]:
        """What can be launched with exactly this global size."""
        if exact := self._exact.get(global_size):
            entry, variant = exact
            if entry.default_wins and variant is entry.variants[0] and not self._restricted:
                return None, "measured"
            # It ran on this very driver, so it may exceed the kernel limit that is reported.
            size = measured_size(variant, global_size, self._wrong)
            if size and not self._device.limits.objections(size, global_size):
                return size, "measured"
        if size := next(self._grid_launches(global_size), None):
            return size, "measured"
        if size := self._infer(global_size):
            return size, "inferred"
        return self.last_resort(global_size), "default"

    def whole(self, entry: Entry, current: bool) -> tuple[Size | None, Size] | None:
        """The entry's best local and global size. One from an old driver must be legal today."""
        if entry.launches_default and not self._restricted:
            return None, entry.global_size
        seen = entry.variants[0].seen
        usable = [s for s in seen if current or self._legal(s.local_size, entry)]
        for local_size, _, launch_size in sorted(usable, key=lambda s: s.local_size in self._wrong):
            if divides(local_size, launch_size or entry.global_size):
                return local_size, launch_size or entry.global_size
        return None

    def padded(self, global_size: Size) -> Size | None:
        """The best size if the global size may be rounded up, where that is known to work."""
        near = atlas.around(global_size) if (atlas := self._atlas(len(global_size))) else None
        return near.best_of(near.checked, global_size, near.pad) if near and any(near.pad) else None

    def _grid_launches(self, global_size: Size) -> Iterator[Size]:
        for entry, variant in self._grids:
            for seen in variant.seen:
                if seen.launch_size == global_size and self._legal(seen.local_size, entry):
                    yield seen.local_size

    @functools.cached_property
    def _grids(self) -> list[tuple[Entry, Variant]]:
        return [pair for pair in reversed(self._own) if pair[0].grid]

    def _infer(self, global_size: Size) -> Size | None:
        if stale := self._stale.get(global_size):
            entry, variant = stale
            if entry.default_wins and not self._restricted:
                return None
            for size in (seen.local_size for seen in variant.seen if not entry.grid):
                if divides(size, global_size) and self._legal(size, entry):
                    return size
        if not (atlas := self._atlas(len(global_size))):
            return None
        near = atlas.around(global_size)
        if self._restricted or self._tied or self._limits.required:
            return near.best_of(near.checked, global_size) or near.best_of(
                atlas.checked, global_size
            )
        return near.best_legal(global_size)

    def last_resort(self, global_size: Size) -> Size | None:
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

    def _atlas(self, axes: int) -> "Atlas | None":
        if axes not in self._atlases:
            from autotune.cache.inference import Atlas  # a tuned global size does not need it

            newest_first = reversed(self._own)
            pairs = [(e, v) for e, v in newest_first if len(e.global_size) == axes and not e.grid]
            atlas = Atlas(pairs, self._device, self._limits, self._legal) if pairs else None
            self._atlases[axes] = atlas
        return self._atlases[axes]


def _recorded_limits(own: Sequence[tuple[Entry, Variant]], device: DeviceInfo) -> Limits:
    if not own:
        return device.limits
    entry, variant = own[-1]
    required = three(variant.seen[0].local_size) if entry.required and variant.right else None
    return replace(
        device.limits, kernel_group=entry.kernel_limit, multiple=entry.multiple, required=required
    )
