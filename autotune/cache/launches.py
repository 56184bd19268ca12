"""The best whole launch, across all the builds of a kernel that were tuned."""

import functools
from collections.abc import Sequence

from autotune.cache.entry import Entry
from autotune.cache.table import Launch, Table
from autotune.errors import NoSafeSizeError
from autotune.kernel.code import Macros
from autotune.opencl.devices import DeviceInfo
from autotune.sizes import Size, distance, divides, round_up


class Launches:
    def __init__(
        self, entries: Sequence[Entry], macros: Macros, device: DeviceInfo, own: Table
    ) -> None:
        """`own` answers for the build that the caller has, which was made with `macros`."""
        self._entries, self._macros, self._device, self._own = entries, macros, device, own
        self._tables: dict[tuple[tuple[str, str], ...], Table] = {(): own}

    def best(self, global_size: Size) -> Launch:
        if entry := self._exact.get(global_size):
            macros = entry.builds[0].macros
            current = entry.driver == self._device.driver
            if found := self._table(macros).whole(entry, current):
                return Launch(*found, macros, "measured" if current else "inferred")
        if self._entries and all(entry.grid for entry in self._entries):  # only its function knows
            return Launch(self._own.last_resort(global_size), global_size)
        failure = None
        for macros in self._promising_builds(global_size):
            table = self._table(macros)
            if (padded := table.padded(global_size)) and not divides(padded, global_size):
                whole = round_up(global_size, padded, (True,) * len(padded))
                return Launch(padded, whole, macros, "inferred")
            try:
                size, origin = table.local_size(global_size)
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
        return [entry for entry in self._entries if entry.builds[0].macros and not entry.grid]

    def _promising_builds(self, global_size: Size) -> list[Macros]:
        """Those of the nearest tuned global size, best first; else the caller's own."""
        alike = [entry for entry in self._with_macros if len(entry.global_size) == len(global_size)]
        nearest = min(alike, key=lambda e: distance(e.global_size, global_size), default=None)
        return [build.macros for build in nearest.builds if build.right] if nearest else [{}]

    def _table(self, macros: Macros) -> Table:
        if (key := tuple(macros.items())) not in self._tables:
            same = all(self._macros.get(name) == value for name, value in key)
            self._tables[key] = (
                self._own
                if same
                else Table(self._entries, {**self._macros, **macros}, self._device, None)
            )
        return self._tables[key]
