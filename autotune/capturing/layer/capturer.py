"""`autotune run --tune`: which launches to copy, when none is known yet to be the heavy one.

A launch must be copied before it runs. So each new one is, and the lightest make way at the limits.
"""

import itertools
import math
import shutil
import tempfile
from collections.abc import Sequence

from autotune.capturing.layer.copy import DiskCopy
from autotune.capturing.layer.launches import DistinctLaunch, RawArgument
from autotune.capturing.layer.wire import Question
from autotune.capturing.record import NEVER_STARTED, TOO_LIGHT, Record, Selection
from autotune.errors import ProblemError

_TOO_MANY = "the kernel has too many distinct launches to copy them all"

_MOST_PER_KERNEL = 8
_NEW_SHARE, _NEW_US = 0.05, 1000  # the least device time that a kernel is given before it has run
_GUESSED_US_PER_ITEM = 1e-3
_FAR_HEAVIER = 3  # than the latest turn, for an earlier one to be tuned instead


class Capturer:
    """A Policy."""

    timing = wants_sources = True

    def __init__(self, selection: Selection, max_bytes: int, max_launches: int) -> None:
        self._selection, self._max_bytes, self._max_launches = selection, max_bytes, max_launches
        self._held: dict[DistinctLaunch, list[DiskCopy]] = {}  # the oldest first
        self._dropped: list[DiskCopy] = []  # those that the program is still filling

    def depends_on_scalars(self, record: Record) -> bool:
        return record.change().by_scalars or not record.is_blind

    def plan(self, launch: DistinctLaunch) -> bool:
        launch.plan.ask_after = 0
        return True

    def copy(
        self, launch: DistinctLaunch, question: Question, arguments: Sequence[RawArgument]
    ) -> list[int | str]:
        """At turns 1, 2, 4, 8, 32, 128 and so on, which gets past a warm-up at little cost."""
        turn = launch.launches + 1
        launch.plan.ask_after = launch.plan.launches + (turn if turn < 8 else 3 * turn) - 1
        try:
            if objection := self._selection.objection(launch.record):
                raise ProblemError(objection)
            self._admit(launch)
            copy = DiskCopy(question, arguments, launch.samples[-1])
            self._make_room(launch, copy.size)
            orders = copy.begin()
        except ProblemError as error:
            launch.record.reason = str(error)
        except OSError as error:
            launch.record.reason = f"no room for a copy ({error.strerror}); set another TMPDIR"
        else:
            copies = self._held.setdefault(launch, [])
            # The first stays, and the heaviest of the others.
            for spare in sorted(copies[1:], key=lambda each: each.launch_us)[:-1]:
                self._drop(launch, spare)
            copies.append(copy)
            return orders
        return []

    def finish(self) -> None:
        """Put the copies into the records."""
        for launch, copies in self._held.items():
            inputs = [copy.take() for copy in _best_first(copies)]
            launch.record.inputs = [args for args in inputs if args is not None]
            launch.record.reason = "" if launch.record.inputs else NEVER_STARTED

    def _admit(self, launch: DistinctLaunch) -> None:
        """Raise if a copy would not be used. A new launch may take a lighter one's place."""
        if launch in self._held:
            total_us = sum(held.device_us for held in self._held)
            if 0 < launch.device_us < self._selection.least_share * total_us:
                raise ProblemError(TOO_LIGHT)
            return
        siblings = [held for held in self._held if held.kernel is launch.kernel]
        if len(siblings) >= _MOST_PER_KERNEL:
            lighter = sorted(
                (held for held in siblings if 2 * _work(held) <= _work(launch)), key=_work
            )
            self._replace(lighter, _TOO_MANY)
        if len(self._held) >= self._max_launches:
            why = f"past the limit of {self._max_launches} copied launches (--max-launches)"
            self._replace(self._lighter_than(launch), why)

    def _replace(self, lighter: Sequence[DistinctLaunch], why: str) -> None:
        if not lighter:
            raise ProblemError(why)
        for copy in list(self._held[lighter[0]]):
            self._drop(lighter[0], copy, why)

    def _make_room(self, launch: DistinctLaunch, size: int) -> None:
        """Spare copies go first, then those of lighter launches. Raises if that is not enough."""
        self._drop_filled()
        used = sum(copy.size for copy in itertools.chain(self._dropped, *self._held.values()))
        cap, why = self._cap(used)
        if (missing := used + size - cap) <= 0:
            return
        choices = [
            (held, c) for held, copies in self._held.items() for c in _best_first(copies)[1:]
        ]
        choices += [(held, _best_first(self._held[held])[0]) for held in self._lighter_than(launch)]
        choices = [(held, copy) for held, copy in choices if copy.is_filled]
        if sum(copy.size for _, copy in choices) < missing:
            raise ProblemError(why)
        for held, copy in choices:
            if missing > 0:
                self._drop(held, copy, why)
                missing -= copy.size

    def _cap(self, used: int) -> tuple[int, str]:
        """In bytes, and as a reason. The program may need the disk too."""
        half = (used + shutil.disk_usage(tempfile.gettempdir()).free) // 2
        if half < self._max_bytes:
            return half, "the copies would take over half of the free disk; set another TMPDIR"
        return self._max_bytes, f"the copies would pass {self._max_bytes:,} bytes (--max-disk)"

    def _lighter_than(self, launch: DistinctLaunch) -> list[DistinctLaunch]:
        """The lightest first."""
        weights = {held: _expected_us(held) for held in self._held if held is not launch}
        own_us = _expected_us(launch)
        if not any(held.kernel is launch.kernel for held in self._held):
            own_us = max(own_us, _NEW_SHARE * sum(weights.values()), _NEW_US)
        return sorted((held for held in weights if weights[held] < own_us), key=weights.__getitem__)

    def _drop(self, launch: DistinctLaunch, copy: DiskCopy, why: str = "") -> None:
        self._held[launch].remove(copy)
        if not self._held[launch]:
            del self._held[launch]
            launch.record.reason = why
        self._dropped.append(copy)
        self._drop_filled()

    def _drop_filled(self) -> None:
        for copy in [copy for copy in self._dropped if copy.is_filled]:
            self._dropped.remove(copy)
            copy.discard()


def _best_first(copies: Sequence[DiskCopy]) -> list[DiskCopy]:
    """The latest, unless an earlier turn did far more work."""
    heaviest, latest = max(copies, key=lambda copy: copy.launch_us), copies[-1]
    best = heaviest if heaviest.launch_us > _FAR_HEAVIER * latest.launch_us > 0 else latest
    return [best, *(copy for copy in copies if copy is not best)]


def _work(launch: DistinctLaunch) -> int:
    """Work-items so far, with the turn that is about to start."""
    return math.prod(launch.record.global_size or ()) * (launch.launches + 1)


def _expected_us(launch: DistinctLaunch) -> float:
    """A program may queue far ahead of the device, so that no time is known yet."""
    return launch.device_us or _work(launch) * _GUESSED_US_PER_ITEM
