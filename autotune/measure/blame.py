"""Finding the candidate behind a crash, which need not be the one that was running."""

from collections.abc import Callable, Sequence

from autotune.candidate import Candidate


def find_culprits(
    running: Sequence[Candidate],
    earlier: Sequence[Candidate],
    survives: Callable[[Sequence[Candidate]], bool],
) -> list[Candidate]:
    """`survives` launches candidates in a fresh worker. Empty if the crash does not come back."""
    if guilty := [candidate for candidate in running if not survives([candidate])]:
        return guilty
    suspects = list(earlier)
    if not suspects or survives([*suspects, *running]):
        return []
    while len(suspects) > 1:
        half = len(suspects) // 2
        suspects = suspects[half:] if survives([*suspects[:half], *running]) else suspects[:half]
    return suspects
