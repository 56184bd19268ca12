"""`autotune run`: each launch gets the size that the cache allows."""

from collections.abc import Sequence

from autotune.cache.changes import NOT_TUNED, Change
from autotune.capturing.layer.launches import DistinctLaunch, RawArgument
from autotune.capturing.layer.wire import Question
from autotune.capturing.record import Record


class Applier:
    """A Policy."""

    wants_sources = False

    def __init__(self, timing: bool = False) -> None:
        self.timing = timing
        self._changed: list[DistinctLaunch] = []

    def depends_on_scalars(self, record: Record) -> bool:
        return record.change().by_scalars

    def plan(self, launch: DistinctLaunch) -> bool:
        change = launch.record.change()
        if change.by_scalars and not launch.kernel.by_scalars:
            change = Change("the cache changed while the program ran")
        launch.record.reason, launch.record.applied = change.reason, change
        if not change.reason:
            launch.plan.change_to(launch.record.global_size or (), change.local_size)
            self._changed.append(launch)
        return self.timing or change.reason != NOT_TUNED

    def copy(
        self, launch: DistinctLaunch, question: Question, arguments: Sequence[RawArgument]
    ) -> list[int]:
        return []

    def finish(self) -> None:
        for launch in self._changed:
            if not launch.plan.count:
                launch.record.reason = "the driver refused the stored size"
