"""Tuning the launches that carry a program's time, the heaviest first, within a total time."""

import contextlib
import math
import os
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from autotune.candidate import Candidate
from autotune.capturing.record import ALREADY_TUNED, TOO_LIGHT, Record, Selection
from autotune.capturing.tuning import tune_record
from autotune.errors import AutotuneError, StorageError
from autotune.tuning.result import Result
from autotune.tuning.settings import Progress, Settings
from autotune.worker import pool

Track = Callable[[str], AbstractContextManager[Progress]]  # shows progress, given a kernel's name

NO_TIME = "no time was left (--time)"

_SEARCH_SHARE = 0.5  # of a launch's time; the rest is for its build, checks and finals
_LEAST_LAUNCHES = 15  # that any run makes


class _OutOfTime(BaseException):
    """Like Ctrl-C, it must get past every handler of errors."""


class Schedule:
    """Each record ends up in `results`, or with the `reason` why not."""

    def __init__(self, records: Sequence[Record], selection: Selection) -> None:
        self._records, self._again = records, selection.again
        self._waiting = _choose(records, selection)
        self.results: dict[Record, Result] = {}
        self.errors: list[StorageError] = []
        self.took_s = 0.0

    def tune(self, total_s: float, budget_s: float | None, track: Track) -> None:
        """After Ctrl-C, all that was finished is stored and in `results`."""
        began, unfinished = time.monotonic(), "stopped by Ctrl-C"
        try:
            with _alarm(total_s):
                while self._waiting:
                    record, left_s = self._waiting[0], total_s - (time.monotonic() - began)
                    search_s = min(_SEARCH_SHARE * self._share_of(left_s), budget_s or math.inf)
                    if _LEAST_LAUNCHES * record.device_us / record.launches / 1e6 >= left_s:
                        record.reason = NO_TIME
                    else:
                        with track(record.kernel) as progress:
                            self._tune(record, Settings(budget=search_s, progress=progress))
                    del self._waiting[0]
        except _OutOfTime:
            unfinished = NO_TIME
        finally:
            self.took_s = time.monotonic() - began
            for record in self._waiting:
                record.reason = unfinished

    def _is_settled(self, record: Record) -> bool:
        """An earlier launch's run has served this one too, or has shown that the kernel breaks."""
        if self._again and not any(_same_entry(done, record) for done in self.results):
            return False
        return record.change().tuned

    def _share_of(self, left_s: float) -> float:
        """For the next launch: by its device time, as both its gain and its trials' cost are."""
        waiting_us = sum(record.device_us for record in self._waiting)
        return left_s * (self._waiting[0].device_us / waiting_us if waiting_us else 1) or left_s

    def _tune(self, record: Record, settings: Settings) -> None:
        if self._is_settled(record):
            record.reason = ALREADY_TUNED
            return
        # One entry serves all launches with this global size, so it must have each one's own size.
        passed = [r.local_size for r in self._records if _same_entry(r, record) and r.local_size]
        _use_drivers(record.driver_settings or {})
        try:
            self.results[record] = tune_record(
                record, replace(settings, also=list(map(Candidate, passed)))
            )
        except (AutotuneError, OSError) as error:
            record.reason = str(error).partition(". ")[0].partition("\n")[0]
            if isinstance(error, StorageError):
                self.errors.append(error)


def _choose(records: Sequence[Record], selection: Selection) -> list[Record]:
    """The heaviest first, and last those that can only be reported. The rest get a reason."""
    by_kernel = defaultdict(list)
    for record in sorted(filter(selection.includes, records), key=lambda r: -r.device_us):
        by_kernel[record.subject].append(record)
    least_us = selection.least_share * sum(r.device_us for own in by_kernel.values() for r in own)
    chosen = []
    for own in by_kernel.values():
        copied = [record for record in own if record.inputs]
        # One with no time at all ended unseen, and may have been heavy.
        heavy = [r for r in copied if r.device_us >= least_us or not r.device_us]
        # Of many light launches of a blind kernel, one gives the others their sizes.
        if copied and not heavy and sum(r.device_us for r in own) >= least_us:
            is_new = selection.again or not any(record.change().tuned for record in own)
            heavy = copied[:1] if is_new and own[0].is_blind else []
        for record in copied:
            record.reason = "" if record in heavy else TOO_LIGHT
        chosen += heavy
    return sorted(chosen, key=lambda record: (not record.is_changeable, -record.device_us))


def _use_drivers(settings: Mapping[str, str]) -> None:
    """A program, or a script that starts it, may choose other drivers than we were given."""
    if not settings.items() <= os.environ.items():
        os.environ.update(settings)
        pool.shutdown()


def _same_entry(one: Record, other: Record) -> bool:
    return one.subject is other.subject and one.global_size == other.global_size


@contextlib.contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    def ring(*_: object) -> None:
        raise _OutOfTime

    previous = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, min(seconds, 1e8))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
