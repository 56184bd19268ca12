"""A Measurer that draws from recorded samples, so that a search can run without a device."""

import random
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from autotune.candidate import Candidate, Trial
from autotune.space.limits import Sizes


class Recording:
    shares_builds = False  # a recording counts candidates, so each costs the same
    flushes = False
    builders = 1

    def __init__(self, trials: Iterable[Trial], seed: int = 0) -> None:
        self._trials = {trial.candidate: trial for trial in trials}
        self._random = random.Random(seed)
        self.failures: dict[Candidate, Trial] = {}

    def is_built(self, candidate: Candidate) -> bool:
        return True

    def build(self, candidates: Sequence[Candidate]) -> None:
        """All is ready."""

    def check(self, candidate: Candidate) -> Trial:
        trial = self._trials[candidate]
        if not trial.right:
            return trial
        return Trial(candidate, "ok", tuple(self.time([candidate], 1)[candidate]))

    def time(self, candidates: Sequence[Candidate], rounds: int) -> dict[Candidate, list[float]]:
        return {c: self._random.choices(self._trials[c].samples_us, k=rounds) for c in candidates}

    def ruled_out(self, candidate: Candidate, sizes: Sizes) -> NDArray[np.bool_]:
        return np.zeros(len(sizes), bool)
