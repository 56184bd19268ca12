"""Finding the candidate behind a crash, which need not be the one that was running."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from autotune.candidate import Candidate, Status, Trial
from autotune.checks import advice
from autotune.errors import CheckError
from autotune.worker.client import WorkerLost

T = TypeVar("T")
Survives = Callable[[Sequence[Candidate]], bool]  # launches them in a fresh worker
CheckReference = Callable[[Candidate, WorkerLost], None]

_ATTEMPTS = 4


def find_culprits(
    running: Sequence[Candidate],
    earlier: Sequence[Candidate],
    survives: Survives,
) -> list[Candidate]:
    """Empty if the crash does not come back."""
    if guilty := [candidate for candidate in running if not survives([candidate])]:
        return guilty
    suspects = list(earlier)
    if not suspects or survives([*suspects, *running]):
        return []
    while len(suspects) > 1:
        half = len(suspects) // 2
        suspects = suspects[half:] if survives([*suspects[:half], *running]) else suspects[:half]
    return suspects


class Damaged(Exception):
    """The anchor went wrong in one worker and is right in a fresh one."""


class Recovery:
    """Keeps a run going when its worker is lost, and decides who is to blame."""

    def __init__(
        self, restart: Callable[[], None], survives: Survives, check_reference: CheckReference
    ) -> None:
        """`check_reference` is shown each candidate before it is blamed, and may stop the run."""
        self._restart, self._survives, self._check_reference = restart, survives, check_reference
        self.failures: dict[Candidate, Trial] = {}
        self.history: dict[Candidate, None] = {}  # what this worker has run, in order
        self.broken = False  # the worker must be replaced before it is used
        self._suspected: set[Candidate] = set()

    def attempt(
        self, candidates: Sequence[Candidate], action: Callable[[Sequence[Candidate]], T]
    ) -> T:
        """Do it for the candidates that are not found guilty on the way."""
        for _ in range(_ATTEMPTS + len(candidates)):
            alive = [candidate for candidate in candidates if candidate not in self.failures]
            if self.broken:
                self._restart()
            earlier = list(self.history)
            try:
                return action(alive)
            except Damaged as damage:
                lost = WorkerLost("other launches go wrong")
                if not self.blame(alive, earlier, lost):
                    raise CheckError(advice.disagrees_with_itself(*damage.args)) from None
            except WorkerLost as error:
                self.blame(alive, earlier, lost := error)
        raise lost

    def blame(
        self, running: Sequence[Candidate], earlier: Sequence[Candidate], lost: WorkerLost
    ) -> bool:
        """False if nobody could be shown to be guilty."""
        self.broken = True
        alone = running[0] if len(running) == 1 else None
        if alone and (lost.timed_out or lost.in_build or alone in self._suspected):
            guilty = [alone]
        else:
            others = [c for c in earlier if c not in (*running, *self.failures)]
            guilty = find_culprits(running, others, self._survives)
            if alone and not guilty:  # a second unexplained crash will count against it
                self._suspected.add(alone)
        for candidate in guilty:
            self._check_reference(candidate, lost)
            late = "" if candidate in running else "damages memory, and later "
            status: Status = "timeout" if lost.timed_out else "crashed"
            self.failures[candidate] = Trial(candidate, status, reason=late + lost.reason)
        return bool(guilty)
