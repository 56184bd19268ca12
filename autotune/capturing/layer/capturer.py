"""`autotune run --tune`: which launches to copy, when none is known yet to be the heavy one.

A launch must be copied before it runs. So each new one is, and the lightest make way at the limits.
"""

import math
import shutil
import tempfile
from collections.abc import Iterable, Sequence

from autotune.capturing.layer.copy import Copy
from autotune.capturing.layer.launches import Argument, Launch
from autotune.capturing.layer.wire import Question
from autotune.capturing.record import NEVER_STARTED, TOO_LIGHT, Record, Selection
from autotune.errors import ProblemError

_GROWTH = 4  # a repeated launch is copied at its 1st, 2nd, 8th, 32nd... turn, to get past a warm-up
_MOST_PER_KERNEL = 8
_BENEFIT_OF_DOUBT = 0.05  # the share of device time that a kernel is taken to have before it runs
_GUESSED_US_PER_ITEM = 1e-3


class Capturer:
    """A Policy."""

    timing = wants_sources = True
    most_questions = 1024

    def __init__(self, selection: Selection, max_bytes: int, max_launches: int) -> None:
        self._selection, self._max_launches = selection, max_launches
        self._max_bytes = max_bytes
        self._held: dict[Launch, list[Copy]] = {}  # the first launch's copy, then the latest

    def depends_on_scalars(self, record: Record) -> bool:
        return record.change().by_scalars or not record.is_blind

    def plan(self, launch: Launch) -> None:
        launch.record.reason = self._selection.objection(launch.record)
        if not launch.record.reason:
            launch.plan.ask_after = 0

    def copy(
        self, launch: Launch, question: Question, arguments: Sequence[Argument]
    ) -> list[int | str]:
        plan = launch.plan
        if plan.launches < plan.ask_after:
            return []
        plan.ask_after = _GROWTH * (plan.launches + 1) - 1 if plan.launches else 1
        try:
            self._check_worth(launch)
            copy = Copy(question, arguments)
            self._make_room(launch, copy.size)
            orders = copy.begin()
        except ProblemError as error:
            launch.record.reason = str(error)
        except OSError as error:
            launch.record.reason = f"no room for a copy ({error.strerror}); set another TMPDIR"
        else:
            self._drop_copies(launch, slice(1, None))
            self._held.setdefault(launch, []).append(copy)
            return orders
        return []

    def finish(self) -> None:
        """Put the copies into the records."""
        for launch, copies in self._held.items():
            inputs = [copy.take() for copy in reversed(copies)]
            launch.record.inputs = [args for args in inputs if args is not None]
            launch.record.reason = "" if launch.record.inputs else NEVER_STARTED

    def _check_worth(self, launch: Launch) -> None:
        """A copy takes time, so one that would not be used is not made."""
        if launch in self._held:
            total_us = sum(held.plan.warm_us for held in self._held)
            if 0 < launch.plan.warm_us < self._selection.least_share * total_us:
                raise ProblemError(TOO_LIGHT)
            return
        siblings = [held for held in self._held if held.kernel is launch.kernel]
        if len(siblings) >= _MOST_PER_KERNEL:
            lightest = min(siblings, key=_work)
            if _work(launch) < 2 * _work(lightest):
                raise ProblemError("heavier launches of this kernel were copied instead")
            self._evict(lightest, "heavier launches of this kernel were copied instead")

    def _make_room(self, launch: Launch, size: int) -> None:
        """Spare copies go first, then those of lighter launches. Raises if that is not enough."""
        used = _size(copy for copies in self._held.values() for copy in copies)
        # The program may need the disk too.
        cap = min(self._max_bytes, (used + shutil.disk_usage(tempfile.gettempdir()).free) // 2)
        why = f"the copies would pass the cap of {cap:,} bytes"
        why += " (--max-disk)" if cap == self._max_bytes else ", half of the free disk"
        places = self._max_launches - len(self._held) - (launch not in self._held)
        if places < 0:
            why = f"past the limit of {self._max_launches} copied launches (--max-launches)"
        missing = used + size - cap
        if places >= 0 and missing <= 0:
            return
        lighter = self._lighter_than(launch)
        spares = [copies[0] for held, copies in self._held.items() if len(copies) > 1]
        freed = _size({*spares, *(copy for held in lighter for copy in self._held[held])})
        if freed < missing or places + len(lighter) < 0:
            raise ProblemError(why)
        for held in [held for held, copies in self._held.items() if len(copies) > 1]:
            if missing > 0:
                missing -= self._drop_copies(held, slice(0, 1))
        while lighter and (missing > 0 or places < 0):
            missing -= self._evict(lighter.pop(), why)
            places += 1

    def _lighter_than(self, launch: Launch) -> list[Launch]:
        """The lightest last."""
        weights = {held: _expected_us(held) for held in self._held if held is not launch}
        own_us = _expected_us(launch)
        if not any(other.plan.timed for other in launch.kernel.launches.values()):
            own_us = max(own_us, _BENEFIT_OF_DOUBT * sum(weights.values()))
        lighter = [held for held, weight in weights.items() if weight < own_us]
        return sorted(lighter, key=weights.__getitem__, reverse=True)

    def _evict(self, launch: Launch, why: str) -> int:
        freed = self._drop_copies(launch, slice(None))
        del self._held[launch]
        launch.record.reason = why
        return freed

    def _drop_copies(self, launch: Launch, which: slice) -> int:
        """Returns the bytes freed."""
        copies = self._held.get(launch, [])
        dropped, copies[which] = copies[which], []
        for copy in dropped:
            copy.discard()
        return _size(dropped)


def _size(copies: Iterable[Copy]) -> int:
    return sum(copy.size for copy in copies)


def _work(launch: Launch) -> int:
    """Work-items so far, with the launch that is about to start."""
    return math.prod(launch.record.global_size or ()) * int(launch.plan.launches + 1)


def _expected_us(launch: Launch) -> float:
    """A program may queue far ahead of the device, so that no time is known yet."""
    return launch.plan.warm_us or _work(launch) * _GUESSED_US_PER_ITEM
