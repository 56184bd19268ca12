"""All that a tuning run needs of a device. `live.py` has a real one, `recorded.py` a replay."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from autotune.candidate import Candidate, Trial
from autotune.space.limits import Sizes

Samples = dict[Candidate, list[float]]  # microseconds; those at one position are from one round


@dataclass(frozen=True)
class Recheck:
    """What varied data showed of candidates that were right on the user's."""

    failures: Sequence[Trial] = ()
    unproven: frozenset[Candidate] = frozenset()  # not shown wrong, but not shown right either


class Measurer(Protocol):
    shares_builds: bool
    """One build serves all the local sizes of a variant."""

    cold: bool
    """Timed launches start with a flushed cache, and so differ from checked ones."""

    @property
    def failures(self) -> Mapping[Candidate, Trial]:
        """Candidates that crashed, hung or cannot be timed, even if they passed at first."""

    @property
    def builders(self) -> int:
        """How many builds can run side by side."""

    @property
    def builds_in_background(self) -> bool:
        """They may go on while candidates are timed."""

    def clock_s(self) -> float:
        """The clock by which budgets and costs are counted."""

    def is_built(self, candidate: Candidate) -> bool: ...

    def is_building(self, candidate: Candidate) -> bool: ...

    def start_builds(self, candidates: Sequence[Candidate]) -> None:
        """Hand these to the builders, and do not wait."""

    def build(self, candidates: Sequence[Candidate]) -> None:
        """Get ready to launch one of these. Of several, wait for one that was started."""

    def ruled_out(self, candidate: Candidate, sizes: Sizes) -> NDArray[np.bool_]:
        """Which of these sizes cannot run on the build that was made for the candidate."""

    def has_checked(self, candidate: Candidate) -> bool:
        """False for one that is known only from a journal or another host."""

    def check(self, candidate: Candidate) -> Trial:
        """One launch whose output is checked."""

    def check_padding(self, candidate: Candidate) -> Trial | None:
        """A failed trial, if this padded launch's output depends on what lies past a buffer."""

    def check_varied(self, candidates: Sequence[Candidate]) -> Recheck:
        """Check these again on other data. Raises Disagreement if nothing says which is right."""

    def time(self, candidates: Sequence[Candidate], rounds: int) -> Samples:
        """Interleaved launches. A candidate that fails is left out."""

    def release(self) -> None:
        """Free the device's memory, which may bring further `failures` to light."""
