"""Progress bars, on a terminal only."""

import contextlib
import threading
from collections.abc import Iterator

from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from autotune.candidate import Trial
from autotune.cli.output import err, format_time, plain
from autotune.tuning import settings


class Bars:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(20),
            TextColumn("{task.fields[status]}", markup=False),
            TimeElapsedColumn(),
            console=err,
            transient=True,
            disable=not err.is_terminal,
            redirect_stdout=False,
        )

    @contextlib.contextmanager
    def track(self, name: str, exhaustive: bool) -> Iterator[settings.Progress]:
        """A search that stops by itself has no known length, so its bar only pulses."""
        tried, best_us = 0, float("inf")

        def advance(trial: Trial, legal: int) -> None:
            nonlocal tried, best_us
            tried += not trial.candidate.is_default
            best_us = min(best_us, trial.median_us) if trial.right else best_us
            best = f", best {format_time(best_us)}" if best_us < float("inf") else ""
            status = f"{min(tried, legal)} of {legal:,} tried{best}"
            self._bars.update(
                task, completed=tried, total=legal if exhaustive else None, status=status
            )

        with self.paused():
            task = self._bars.add_task(plain(name), total=None, status="preparing")
        try:
            yield advance
        finally:
            with self.paused():
                self._bars.remove_task(task)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        with self._lock:
            if self._bars.live.is_started:
                self._bars.stop()
            yield
            if self._bars.tasks:
                self._bars.start()
