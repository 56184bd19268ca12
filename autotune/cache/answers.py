"""One kernel's answers on one device, across all its variants that were tuned."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from autotune.cache.changes import Change, change_for
from autotune.cache.choice import Chooser, Origin
from autotune.cache.entry import Entry
from autotune.cache.trust import Evidence
from autotune.errors import NoSafeSizeError
from autotune.kernel.code import Code, Macros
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
        self,
        own: Sequence[Entry],
        foreign: Sequence[Entry],
        code: Code,
        device: DeviceInfo,
        limits: Limits | None,
    ) -> None:
        """`own` entries are this device's. `code` and `limits` are those of the caller's build."""
        self._own, self._foreign, self._code, self._device = own, foreign, code, device
        self._source_is_blind = functools.cache(self._read_source)
        self._choosers = {(): self._make_chooser({}, limits)}
        self._chooser = self._choosers[()]
        self.memos: dict[str, dict[Any, Any]] = defaultdict(dict)  # for each kind of question

    def local_size(self, global_size: Size) -> Size | None:
        return self._chooser.local_size(global_size)[0]

    def change(self, global_size: Size, passed: Size | None, arguments: str) -> Change:
        return change_for(self._chooser, global_size, passed, arguments)

    def launch(self, global_size: Size) -> Launch:
        for macros in self._variants_at(global_size):
            if found := self._chooser_for(macros).tuned_launch(global_size):
                local_size, launch_size, origin = found
                return Launch(local_size, launch_size, macros, origin)
        if self._own and all(entry.grid for entry in self._own):  # only its function knows
            raise self._chooser.evidence.refusal(global_size)
        failures = []
        for macros in self._variants_near(global_size):
            try:
                return self._inferred_launch(macros, global_size)
            except NoSafeSizeError as error:
                failures.append(error)
        raise failures[0]

    def _inferred_launch(self, macros: Macros, global_size: Size) -> Launch:
        chooser = self._chooser_for(macros)
        if (padded := chooser.padded(global_size)) and not divides(padded, global_size):
            whole = round_up(global_size, padded, (True,) * len(padded))
            return Launch(padded, whole, macros, "inferred")
        size, origin = chooser.local_size(global_size)
        if padded and origin != "measured":
            size, origin = padded, "inferred"
        return Launch(size, global_size, macros, origin)

    def _variants_at(self, global_size: Size) -> list[Macros]:
        """Those tuned at this global size, best first; by driver, completeness and date."""
        runs = self._runs.get(global_size, ())
        runs = sorted(runs, key=lambda entry: (entry.driver == self._device.driver, entry.complete))
        return [v.macros for entry in reversed(runs) for v in entry.variants if v.right]

    def _variants_near(self, global_size: Size) -> list[Macros]:
        """Those of the nearest tuned global size, best first; else the caller's own."""
        alike = [size for size in self._sizes_with_macros if len(size) == len(global_size)]
        nearest = min(alike, key=lambda size: distance(size, global_size), default=())
        return self._variants_at(nearest) or [{}]

    @functools.cached_property
    def _runs(self) -> dict[Size, list[Entry]]:
        by_size = defaultdict(list)
        for entry in self._own:
            by_size[entry.global_size].append(entry)
        return by_size

    @functools.cached_property
    def _sizes_with_macros(self) -> list[Size]:
        tuned = (e for e in self._own if e.variants[0].macros and e.variants[0].right)
        return [entry.global_size for entry in tuned if not entry.grid]

    def _chooser_for(self, macros: Macros) -> Chooser:
        key: Any = () if macros.items() <= self._code.macros.items() else tuple(macros.items())
        if key not in self._choosers:
            self._choosers[key] = self._make_chooser(macros, None)
        return self._choosers[key]

    def _make_chooser(self, macros: Macros, limits: Limits | None) -> Chooser:
        built_with = {**self._code.macros, **macros}
        evidence = Evidence(self._own, self._foreign, built_with, self._source_is_blind)
        return Chooser(evidence, self._device, limits)

    def _read_source(self) -> bool:
        from autotune.kernel.groups import analyse  # only entries of version 1 need it

        tuned = {item for e in self._own for v in e.variants for item in v.macros.items()}
        return not analyse(self._code, tuned).group_aware
