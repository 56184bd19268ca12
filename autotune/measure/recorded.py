"""Measuring by drawing from recorded trials, so that a run can be replayed without a device."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from autotune.candidate import Candidate, Trial
from autotune.measure.measurer import Recheck, Samples
from autotune.space.limits import Sizes

_REQUEST_S = 0.0002  # about what asking a worker for launches costs


class RecordedMeasurer:
    """A Measurer whose clock moves only with its launches, so a seed fixes the whole run."""

    shares_builds = False  # a recording counts candidates, so each costs the same
    cold = False
    builders = 1
    builds_in_background = False

    def __init__(self, trials: Iterable[Trial], seed: int = 0) -> None:
        self._trials = {trial.candidate: trial for trial in trials}
        self._random = random.Random(seed)
        self._elapsed_s = 0.0
        self.failures: dict[Candidate, Trial] = {}

    def clock_s(self) -> float:
        return self._elapsed_s

    def is_built(self, candidate: Candidate) -> bool:
        return True

    def is_building(self, candidate: Candidate) -> bool:
        return False

    def start_builds(self, candidates: Sequence[Candidate]) -> None:
        """There is nothing to build."""

    def build(self, candidates: Sequence[Candidate]) -> None:
        """All is ready."""

    def ruled_out(self, candidate: Candidate, sizes: Sizes) -> NDArray[np.bool_]:
        return np.zeros(len(sizes), bool)

    def has_checked(self, candidate: Candidate) -> bool:
        return True

    def check(self, candidate: Candidate) -> Trial:
        trial = self._trials[candidate]
        if not trial.right:
            return trial
        return replace(trial, status="ok", samples_us=tuple(self.time([candidate], 1)[candidate]))

    def check_padding(self, candidate: Candidate) -> Trial | None:
        return None  # a recorded trial holds the last word on its candidate

    def check_varied(self, candidates: Sequence[Candidate]) -> Recheck:
        return Recheck()

    def time(self, candidates: Sequence[Candidate], rounds: int) -> Samples:
        draw = self._random.choices
        samples = {c: draw(self._trials[c].samples_us, k=rounds) for c in candidates}
        self._elapsed_s += _REQUEST_S + sum(map(sum, samples.values())) / 1e6
        return samples

    def release(self) -> None:
        """It holds nothing."""
