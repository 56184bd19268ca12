"""Whose fault it is. The candidate that was running need not be the one that did the damage."""

from collections.abc import Callable, Sequence

from autotune.candidate import Candidate
from autotune.checks import advice
from autotune.checks.check import Fault
from autotune.errors import CheckError

_REPEATS = 4  # of a difference, before two sizes are said to disagree


class Damaged(Exception):
    """The reference launch went wrong in one worker and is right in a fresh one."""


def confirm_fault(
    candidate: Candidate,
    fault: Fault,
    reference: Candidate,
    fault_of: Callable[[Candidate], Fault | None],
    restart: Callable[[], None],
) -> bool:
    """Raise if the reference launch is at fault. False if the candidate differs only at times.

    `fault_of` launches a candidate again.
    """
    for _ in range(1 if fault.certain else _REPEATS):
        if own := fault_of(reference):
            unstable = advice.disagrees_with_itself(reference, own.reason)
            restart()
            if any(fault_of(reference) for _ in range(2 * _REPEATS)):
                raise CheckError(unstable)
            raise Damaged(unstable)
        if not fault.certain and not fault_of(candidate):
            return False
    return True


def find_culprits(
    running: Sequence[Candidate],
    earlier: Sequence[Candidate],
    survives: Callable[[Sequence[Candidate]], bool],
) -> list[Candidate]:
    """Those behind a crash; none if it does not come back. `survives` uses a fresh worker."""
    if guilty := [candidate for candidate in running if not survives([candidate])]:
        return guilty
    suspects = list(earlier)
    if not suspects or survives([*suspects, *running]):
        return []
    while len(suspects) > 1:
        half = len(suspects) // 2
        suspects = suspects[half:] if survives([*suspects[:half], *running]) else suspects[:half]
    return suspects
