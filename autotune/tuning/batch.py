"""Several problems on several devices, where one failure does not stop the others."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol

from autotune.errors import AutotuneError, StorageError, UnusableDevice
from autotune.opencl.devices import DeviceInfo
from autotune.opencl.origin import code_of
from autotune.problem import Problem
from autotune.report.compare.leaders import read_leaders
from autotune.tuning.devices import choose_devices, is_all, side_by_side
from autotune.tuning.result import Result
from autotune.tuning.settings import Progress, Settings
from autotune.tuning.tune import tune_with


class Watcher(Protocol):
    """Hears how a batch goes. The device's name is empty where there is only one."""

    def tuning(self, kernel: str, device: str) -> AbstractContextManager[Progress]: ...

    def failed(self, error: AutotuneError, device: str) -> None: ...

    def finished(self, result: Result) -> None: ...


class Batch:
    def __init__(
        self, device: str | None, settings: Settings, also: Sequence[Path], watcher: Watcher
    ) -> None:
        """`device` may be "all". The leaders of the reports in `also` are measured too."""
        self._groups, self._settings, self._watcher = choose_devices(device), settings, watcher
        self._is_alone = sum(map(len, self._groups)) == 1
        self.named_device = None if is_all(device) else self._groups[0][0]
        self._leaders = read_leaders(also)
        self.done: list[tuple[str | None, Result]] = []  # each with its problem's task
        self.errors: list[AutotuneError] = []

    def tune(self, problem: Problem) -> None:
        side_by_side(self._groups, partial(self._tune_on, problem))

    def _tune_on(self, problem: Problem, device: DeviceInfo) -> None:
        kernel, name = code_of(problem.kernel).name, "" if self._is_alone else device.name
        try:
            with self._watcher.tuning(kernel, name) as progress:
                also = self._leaders(kernel, problem.global_size)
                settings = replace(self._settings, also=also, progress=progress)
                result = tune_with(problem, device, settings)
        except AutotuneError as error:
            if self._is_alone and isinstance(error, UnusableDevice):
                raise
            self.errors.append(error)
            self._watcher.failed(error, name)
            if not (isinstance(error, StorageError) and isinstance(error.result, Result)):
                return
            result = error.result
        self.done.append((problem.task, result))
        self._watcher.finished(result)
