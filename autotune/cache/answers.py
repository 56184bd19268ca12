"""One kernel's answers on one device, across all its variants that were tuned."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from autotune.cache.entry import Entry
from autotune.cache.trust import Evidence, Origin, may_change_unasked
from autotune.errors import NoSafeSizeError
from autotune.kernel.code import Macros
from autotune.opencl.devices import DeviceInfo
from autotune.sizes import Size, distance, divides, round_up
from autotune.space.limits import Limits


@dataclass(frozen=True)
class Launch:
    """Build with `options`, and launch with these two sizes. `origin` says how sure they are."""

    local_size: Size | None
    global_size: Size
    macros: Macros = field(default_factory=dict)
    origin: Origin = "default"

    @property
    def options(self) -> list[str]:
        """The macros as build options, to add to the kernel's own."""
        return [f"-D{name}={value}" for name, value in self.macros.items()]


class Answers:
    def __init__(
        self, entries: Sequence[Entry], macros: Macros, device: DeviceInfo, limits: Limits | None
    ) -> None:
        """`macros` and `limits` are those of the build that the caller has."""
        self._entries, self._macros, self._device = entries, macros, device
        self._own = Evidence(entries, macros, device, limits)
        self._evidence: dict[tuple[tuple[str, str], ...], Evidence] = {(): self._own}
        self.memos: dict[str, dict[Any, Any]] = defaultdict(dict)  # for each kind of question

    def local_size(self, global_size: Size) -> Size | None:
        return self._own.local_size(global_size)[0]

    def for_program(self, global_size: Size) -> Size | None:
        allowed = may_change_unasked(self._entries, global_size)
        return self.local_size(global_size) if allowed else None

    def launch(self, global_size: Size) -> Launch:
        if entry := self._exact.get(global_size):
            macros = entry.variants[0].macros
            current = entry.driver == self._device.driver
            if found := self._evidence_for(macros).whole(entry, current):
                return Launch(*found, macros, "measured" if current else "inferred")
        if self._entries and all(entry.grid for entry in self._entries):  # only its function knows
            return Launch(self._own.last_resort(global_size), global_size)
        failure = None
        for macros in self._promising_variants(global_size):
            evidence = self._evidence_for(macros)
            if (padded := evidence.padded(global_size)) and not divides(padded, global_size):
                whole = round_up(global_size, padded, (True,) * len(padded))
                return Launch(padded, whole, macros, "inferred")
            try:
                size, origin = evidence.local_size(global_size)
            except NoSafeSizeError as error:
                failure = failure or error
                continue
            if padded and origin != "measured":
                size, origin = padded, "inferred"
            return Launch(size, global_size, macros, origin)
        assert failure
        raise failure

    @functools.cached_property
    def _exact(self) -> dict[Size, Entry]:
        ordered = sorted(self._entries, key=lambda entry: entry.driver == self._device.driver)
        return {entry.global_size: entry for entry in ordered}

    @functools.cached_property
    def _with_macros(self) -> list[Entry]:
        return [entry for entry in self._entries if entry.variants[0].macros and not entry.grid]

    def _promising_variants(self, global_size: Size) -> list[Macros]:
        """Those of the nearest tuned global size, best first; else the caller's own."""
        alike = [entry for entry in self._with_macros if len(entry.global_size) == len(global_size)]
        nearest = min(alike, key=lambda e: distance(e.global_size, global_size), default=None)
        return [v.macros for v in nearest.variants if v.right] if nearest else [{}]

    def _evidence_for(self, macros: Macros) -> Evidence:
        if (key := tuple(macros.items())) not in self._evidence:
            same = all(self._macros.get(name) == value for name, value in key)
            self._evidence[key] = (
                self._own
                if same
                else Evidence(self._entries, {**self._macros, **macros}, self._device, None)
            )
        return self._evidence[key]
