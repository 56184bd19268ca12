"""Finished trials, kept so that an interrupted run can resume."""

import contextlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import optuna

from autotune.candidate import Trial


class Journal:
    """One JSON line a trial, for a search that runs in one process.

    Optuna's own journal costs milliseconds a trial. One that cannot be written only loses the
    means to resume, so it does not stop the run.
    """

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._unread = list(self._read())

    def open_study(
        self, sampler: optuna.samplers.BaseSampler, pruner: optuna.pruners.BasePruner
    ) -> optuna.Study:
        return optuna.create_study(sampler=sampler, pruner=pruner)

    def news(self) -> list[Trial]:
        """Trials that this search has not seen yet."""
        unread, self._unread = self._unread, []
        return unread

    def elsewhere(self) -> set[int]:
        """The indexes of the candidates that other processes are measuring."""
        return set()

    def claim(self, trial: optuna.Trial, index: int) -> bool:
        """False if another process has drawn the same candidate."""
        return True

    def wait(self) -> set[int]:
        """Wait for other processes' trials. Returns the candidates of those that died."""
        return set()

    def record(self, result: Trial, trial: optuna.Trial | None = None) -> None:
        if self._path:
            with contextlib.suppress(OSError):
                if not self._path.parent.is_dir():
                    self._path.parent.mkdir(parents=True, exist_ok=True)
                # The line break comes first, so that a line cut short spoils no other.
                with self._path.open("ab", buffering=0) as file:
                    file.write(b"\n" + json.dumps(result.to_json()).encode())

    def publish(self, outcome: Mapping[str, object]) -> None:
        """Leave the run's outcome for other hosts to collect."""

    def discard(self) -> None:
        if self._path:
            with contextlib.suppress(OSError):
                self._path.unlink()

    def _read(self) -> Iterable[Trial]:
        with contextlib.suppress(OSError):
            for line in self._path.read_bytes().splitlines() if self._path else ():
                with contextlib.suppress(ValueError, KeyError, TypeError):
                    trial = Trial.from_json(json.loads(line))
                    if not trial.right or trial.median_us > 0:
                        yield trial
