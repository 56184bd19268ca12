"""One kernel's answers on one device, across all its variants that were tuned."""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from autotune.cache.changes import Change, ProgramLaunch, change_for
from autotune.cache.choice import Chooser, Origin
from autotune.cache.entry import Entry
from autotune.cache.trust import Evidence
from autotune.errors import NoSafeSizeError
from autotune.kernel.code import Code, Macros
from autotune.opencl.devices import DeviceInfo
from autotune.sizes import Size, distance, divides, format_size, round_up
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
        similar: Sequence[Entry] = (),
    ) -> None:
        """`own` entries are this device's, and `similar` those of the device most like it.

        `code` and `limits` are those of the caller's build.
        """
        self._own, self._foreign, self._code, self._device = own, foreign, code, device
        self._source_is_blind = functools.cache(self._read_source)
        self._choosers = {(): self._make_chooser({}, limits)}
        self._chooser = self._choosers[()]
        self._lender = None
        if similar and not own:
            # With no driver in common, each of its sizes is checked against this device's limits.
            lender = Answers(similar, foreign, code, replace(device, driver=""), limits)
            self._lender = None if lender._chooser.evidence.group_aware else lender
        self.memos: dict[object, dict[Any, Any]] = defaultdict(dict)  # for each kind of question

    def local_size(self, global_size: Size, default: Size | None = None) -> Size | None:
        return self._first_of(Answers._own_size, global_size, default).local_size

    def launch(self, global_size: Size, default: Size | None = None) -> Launch:
        return self._first_of(Answers._own_launch, global_size, default)

    def change(self, request: ProgramLaunch) -> Change:
        """Another device's size replaces only None: a program's own may suit this one better."""
        change = change_for(self._chooser, request)
        if self._lender and not request.passed:
            borrowed = change_for(self._lender._chooser, request)
            return change if borrowed.reason else Change("", borrowed.local_size, origin="borrowed")
        return change

    def _first_of(
        self, question: Callable[["Answers", Size], Launch], global_size: Size, default: Size | None
    ) -> Launch:
        """This device's answer or a borrowed one; else the caller's default; else the driver's."""
        try:
            launch = question(self._lender or self, global_size)
        except NoSafeSizeError:
            if default and self._allows(default, global_size):
                return Launch(default, global_size)
            raise
        if launch.origin != "default":
            return replace(launch, origin="borrowed") if self._lender else launch
        if not default or launch.local_size:  # the latter is a required size
            return launch
        if self._allows(default, global_size):
            return replace(launch, local_size=default)
        if not (self._own or self._source_is_blind()):
            objections = "; ".join(self._chooser.limits.objections(default, global_size))
            raise NoSafeSizeError(
                f"The default size {format_size(default)} cannot be used: {objections}. The kernel "
                "depends on its local size, so tune it, or pass another default."
            )
        return launch

    def _allows(self, default: Size, global_size: Size) -> bool:
        chooser = self._chooser
        return not (
            chooser.limits.objections(default, global_size) or chooser.evidence.is_wrong(default)
        )

    def _own_size(self, global_size: Size) -> Launch:
        size, origin = self._chooser.local_size(global_size)
        return Launch(size, global_size, origin=origin)

    def _own_launch(self, global_size: Size) -> Launch:
        if size := self._chooser.chosen(global_size):
            return Launch(size, global_size, origin="manual")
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
