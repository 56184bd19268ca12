"""Keeping a run going when its worker is lost."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from autotune.candidate import Candidate, Status, Trial
from autotune.checks import advice
from autotune.checks.blame import Damaged, find_culprits
from autotune.errors import BuildError, CheckError
from autotune.measure.launcher import Launcher
from autotune.worker.client import WorkerLost
from autotune.worker.requests import Clear
from autotune.worker.workspace import Refused

T = TypeVar("T")

_ATTEMPTS = 4


class Recovery:
    """Decides when the worker is replaced, and which candidates are to blame for it."""

    def __init__(self, launcher: Launcher) -> None:
        self._launcher, self._worker = launcher, launcher.session.worker
        self.convicted: dict[Candidate, Trial] = {}
        self._suspected: set[Candidate] = set()  # each was running at one unexplained crash
        self._retired = False

    @property
    def worker_is_usable(self) -> bool:
        return self._worker.process is not None and not self._retired

    def retire_worker(self) -> None:
        """Have it replaced before the next launch."""
        self._retired = True

    def attempt(
        self, candidates: Sequence[Candidate], action: Callable[[Sequence[Candidate]], T]
    ) -> T:
        """Do it for the candidates that are not convicted on the way."""
        for _ in range(_ATTEMPTS + len(candidates)):
            if not self.worker_is_usable:
                self.restart()
            running = [candidate for candidate in candidates if candidate not in self.convicted]
            earlier = list(self._launcher.history)
            try:
                return action(running)
            except Damaged as damage:
                lost = WorkerLost("other launches go wrong")
                if not self._blame(running, earlier, lost):
                    raise CheckError(str(damage)) from None
            except WorkerLost as error:
                self._blame(running, earlier, lost := error)
        raise lost

    def restart(self) -> None:
        self._launcher.restart()
        self._retired = False

    def release(self) -> None:
        """Free the problem's memory. Damage to the heap may show only now."""
        try:
            self._worker.ask(Clear()) if self.worker_is_usable else self._worker.stop()
        except WorkerLost as lost:
            self._blame([], list(self._launcher.history), lost)
        self.retire_worker()

    def _blame(
        self, running: Sequence[Candidate], earlier: Sequence[Candidate], lost: WorkerLost
    ) -> bool:
        """False if nobody could be shown to be guilty."""
        alone = running[0] if len(running) == 1 else None
        if alone and (lost.timed_out or lost.in_build or alone in self._suspected):
            guilty = [alone]
        else:
            others = [c for c in earlier if c not in (*running, *self.convicted)]
            guilty = find_culprits(running, others, self._survives)
            if alone and not guilty:
                self._suspected.add(alone)
        self.retire_worker()
        for candidate in guilty:
            self._convict(candidate, lost, late=candidate not in running)
        return bool(guilty)

    def _convict(self, candidate: Candidate, lost: WorkerLost, late: bool) -> None:
        reference = self._launcher.reference
        if candidate == reference.candidate or not (reference.candidate or reference.has_values):
            raise CheckError(advice.reference_crashes(candidate, lost.reason, lost.timed_out))
        status: Status = "timeout" if lost.timed_out else "crashed"
        reason = f"damages memory, and later {lost.reason}" if late else lost.reason
        self.convicted[candidate] = Trial(candidate, status, reason=reason)

    def _survives(self, candidates: Sequence[Candidate]) -> bool:
        launcher = self._launcher
        try:
            self.restart()
            for candidate in candidates:
                try:
                    launcher.stage([candidate])
                    if not launcher.fault_of(candidate):
                        launcher.time([candidate], 2)
                except (BuildError, Refused):
                    continue
            reference = launcher.reference.candidate
            intact = not (reference and launcher.fault_of(reference))
            self._worker.ask(Clear())
        except WorkerLost:
            return False
        return intact
