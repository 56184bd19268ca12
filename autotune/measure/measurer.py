"""All that the search needs of a device."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from autotune.candidate import Candidate, Trial
from autotune.space.limits import Sizes


class Measurer(Protocol):
    failures: dict[Candidate, Trial]
    """Candidates that crashed or hung, including those found guilty only later."""

    shares_builds: bool
    """One build serves all the local sizes of a variant."""

    flushes: bool
    """Timed launches start with a cold cache, and so differ from checked ones."""

    @property
    def builders(self) -> int:
        """How many builds can run side by side."""

    def is_built(self, candidate: Candidate) -> bool: ...

    def build(self, candidates: Sequence[Candidate]) -> None:
        """Get ready to launch these."""

    def check(self, candidate: Candidate) -> Trial:
        """One launch whose output is checked."""

    def time(self, candidates: Sequence[Candidate], rounds: int) -> dict[Candidate, list[float]]:
        """Microseconds of interleaved launches. A candidate that fails is left out."""

    def ruled_out(self, candidate: Candidate, sizes: Sizes) -> NDArray[np.bool_]:
        """Which of these sizes cannot run on the build that was made for the candidate."""
