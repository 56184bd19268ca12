"""For one build of a kernel: the fastest size that trust allows and that is legal today."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from autotune.cache.entry import Entry, Seen
from autotune.cache.trust import Evidence, Pair, Portable
from autotune.opencl.devices import DeviceInfo
from autotune.sizes import Size, divides, three
from autotune.space.limits import Limits, combine

if TYPE_CHECKING:
    from autotune.cache.inference import Atlas

Origin = Literal["measured", "manual", "inferred", "borrowed", "default"]

_FAR_SLOWER = 2  # than the default launch


class Chooser:
    def __init__(self, evidence: Evidence, device: DeviceInfo, limits: Limits | None) -> None:
        """`limits` are today's, if a build is at hand."""
        self.evidence, self.device = evidence, device
        self.limits = limits or self._recorded_limits()
        self._atlases: dict[int, Atlas | None] = {}  # by the number of axes

    def local_size(self, global_size: Size) -> tuple[Size | None, Origin]:
        """What can be launched with exactly this global size."""
        if size := self.chosen(global_size):
            return size, "manual"
        for entry, seen, origin in self.tuned(global_size):
            if self.evidence.default_won(entry, self.device.driver):
                return None, origin
            if divides(seen.local_size, global_size) and (origin == "measured" or not entry.grid):
                return seen.local_size, origin
        if self.evidence.is_disputed(global_size):
            raise self.evidence.refusal(global_size)
        if size := self._from_grid(global_size):
            return size, "measured"
        if size := self._inferred(global_size):
            return size, "inferred"
        return self.last_resort(global_size), "default"

    def chosen(self, global_size: Size) -> Size | None:
        size = self.evidence.chosen(global_size)
        return size if size and not self.limits.objections(size, global_size) else None

    def split(self, global_size: Size, admits: Callable[[Size], bool]) -> Size | None:
        """A shape for a split launch that promises more than any divisor."""
        atlas = self._atlas(len(global_size))
        if not atlas or not (near := atlas.around(global_size)).reaches(global_size):
            return None
        among = None
        if self.evidence.prefers_checked:
            among = near.checked.fitting(global_size, (True,) * len(global_size))
        size = near.best_split(global_size, among)
        return size if size and admits(size) else None

    def tuned_launch(self, global_size: Size) -> tuple[Size | None, Size, Origin] | None:
        """The best local size at a tuned global size, and the global size that it ran with."""
        for entry, seen, origin in self.tuned(global_size):
            if entry.launches_default and self.evidence.default_won(entry, self.device.driver):
                return None, global_size, origin
            if divides(seen.local_size, launch_size := seen.launch_size or global_size):
                return seen.local_size, launch_size, origin
        return None

    def padded(self, global_size: Size) -> Size | None:
        """The best size if the global size may be rounded up, where that is known to work."""
        if self.evidence.is_disputed(global_size) or not (atlas := self._atlas(len(global_size))):
            return None
        near = atlas.around(global_size)
        if not any(near.pad) or not (self.evidence.group_aware or near.reaches(global_size)):
            return None
        return near.best_of(near.checked.fitting(global_size, near.pad), global_size)

    def last_resort(self, global_size: Size) -> Size | None:
        """The kernel's required size, or else the driver's choice, if trust allows it."""
        if required := self.limits.required:
            size = required[: len(global_size)]
            is_legal = not self.limits.objections(size, global_size)
            if is_legal and self.evidence.allows_required(size, global_size):
                return size
        elif self._allows_default(global_size):
            return None
        raise self.evidence.refusal(global_size)

    def tuned(self, global_size: Size) -> Iterator[tuple[Entry, Seen, Origin]]:
        """Today's driver first. What ran on it may exceed the kernel limit that it reports."""
        if not self.evidence.was_tuned(global_size):
            return
        for entry, seen in self.evidence.tuned(global_size):
            fits = entry.required or not self.device.limits.objections(
                seen.local_size, seen.local_size
            )
            if entry.driver == self.device.driver and fits:
                yield entry, seen, "measured"
        for entry, seen in self.evidence.tuned(global_size):
            if entry.driver != self.device.driver and self._is_legal(seen.local_size, entry):
                yield entry, seen, "inferred"

    def _from_grid(self, global_size: Size) -> Size | None:
        """A global size that a problem's grid gave for some local size."""
        for tuned_size in self._grid_sizes:
            for entry, seen in self.evidence.tuned(tuned_size):
                if seen.launch_size == global_size and self._is_legal(seen.local_size, entry):
                    return seen.local_size
        return None

    def _inferred(self, global_size: Size) -> Size | None:
        if not (atlas := self._atlas(len(global_size))):
            return None
        near, size = atlas.around(global_size), None
        if self.evidence.prefers_checked:
            size = near.best_of(near.checked.fitting(global_size, None), global_size)
            size = size or near.best_of(atlas.checked.fitting(global_size, None), global_size)
        if not self.evidence.group_aware:
            return size or (near.best_legal(global_size) if near.reaches(global_size) else None)
        # Only a tiny size may fit, where the driver has better ones.
        is_slow = size and near.lost_to_default(size, _FAR_SLOWER)
        is_doubtful = is_slow or not near.reaches(global_size)
        return None if is_doubtful and self._allows_default(global_size) else size

    def _allows_default(self, global_size: Size) -> bool:
        if not self.evidence.group_aware:
            return True
        limits = self.device.limits  # a driver's own choice may exceed the kernel's limit
        legal = combine(limits.sides(global_size, (False,) * 3), limits.group)
        return self.evidence.allows_default(list(map(tuple, legal.tolist())))

    def _is_legal(self, size: Size, entry: Entry) -> bool:
        shrunk = entry.follows_size and self.limits.local_bytes < entry.local_bytes
        return not (shrunk or self.limits.objections(size, size))

    def _usable(self, pair: Pair) -> list[Portable]:
        portable = self.evidence.portable(*pair)
        return [each for each in portable if self._is_legal(each.seen.local_size, pair[0])]

    @cached_property
    def _grid_sizes(self) -> list[Size]:
        return list(dict.fromkeys(e.global_size for e, _ in self.evidence.pairs if e.grid))

    def _atlas(self, axes: int) -> "Atlas | None":
        if axes not in self._atlases:
            from autotune.cache.inference import Atlas  # a tuned global size does not need it

            alike = (pair for pair in self.evidence.pairs if len(pair[0].global_size) == axes)
            pairs = [pair for pair in alike if not pair[0].grid]
            atlas = Atlas(pairs, self.device, self.limits, self._usable) if pairs else None
            self._atlases[axes] = atlas
        return self._atlases[axes]

    def _recorded_limits(self) -> Limits:
        if not self.evidence.pairs:
            return self.device.limits
        entry, variant = self.evidence.pairs[0]
        required = three(variant.seen[0].local_size) if entry.required else None
        return replace(
            self.device.limits.requiring(required),
            kernel_group=entry.kernel_limit,
            multiple=entry.multiple,
        )
