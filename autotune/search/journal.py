"""Where a study is kept, so that an interrupted run can resume."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import optuna

from autotune.candidate import Trial


class Journal:
    """Keeps nothing. `FileJournal` lets one process resume; `SharedJournal` joins several."""

    is_shared = False

    def open_study(
        self, sampler: optuna.samplers.BaseSampler, pruner: optuna.pruners.BasePruner
    ) -> optuna.Study:
        return optuna.create_study(sampler=sampler, pruner=pruner)

    def earlier(self) -> Iterator[Trial]:
        """The measurements of an interrupted run that the study does not hold."""
        yield from ()

    def record(self, measured: Trial, in_study: bool) -> None:
        """Keep a measurement for `earlier`."""

    def claim(self, trial: optuna.Trial) -> bool:
        """False if another process has drawn the same candidate."""
        return True

    def wait(self) -> list[Mapping[str, Any]]:
        """Wait for other processes' trials. Returns the parameters of those that died."""
        return []

    def publish(self, run: Mapping[str, Any], complete: bool) -> None:
        """Leave what the run found for other hosts to collect."""

    def discard(self) -> None:
        """The run is over, and the next one starts afresh."""


class FileJournal(Journal):
    """One JSON line a trial, as Optuna's own journal costs milliseconds for each.

    One that cannot be written only loses the means to resume, so it does not stop the run.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: BinaryIO | None = None

    def earlier(self) -> Iterator[Trial]:
        lines = []
        with contextlib.suppress(OSError):
            lines = self._path.read_bytes().splitlines()
        for line in lines:
            with contextlib.suppress(ValueError, KeyError, TypeError):
                trial = Trial.from_json(json.loads(line))
                if not trial.right or trial.median_us > 0:
                    yield trial

    def record(self, measured: Trial, in_study: bool) -> None:
        with contextlib.suppress(OSError):
            if not self._file:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._file = self._path.open("ab", buffering=0)
            # The line break comes first, so that a line cut short spoils no other.
            self._file.write(b"\n" + json.dumps(measured.to_json()).encode())

    def discard(self) -> None:
        self.close()
        with contextlib.suppress(OSError):
            self._path.unlink()

    def close(self) -> None:
        if self._file:
            self._file.close()
