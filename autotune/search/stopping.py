"""When more search cannot pay."""

import math
from collections import deque
from statistics import median

_SWEEP_S = 0.05  # a sweep this short is cheaper than deciding what to leave out
_PATIENCE_S, _LEAST_PATIENCE, _MOST_PATIENCE = 0.06, 12, 40
_OVERHEAD_S = 0.0005  # of the study, for each trial
_FAILURE_SHARE = 0.3  # a failed candidate says nothing about speed
_VARIANTS_PER_DIGIT = 5


class Stopping:
    """Stop once enough trials, and enough variants, have gone by without a better time.

    The cheaper a trial is, the longer it pays to go on.
    """

    def __init__(self, variants: int) -> None:
        self._variants = variants
        self._costs_s: deque[float] = deque(maxlen=9)
        self._builds_s: deque[float] = deque(maxlen=9)
        self._record_us = math.inf
        self._idle_trials = 0.0
        self._tried: set[int] = set()
        self._tried_at_record = 0

    def note_cost(self, seconds: float) -> None:
        self._costs_s.append(seconds + _OVERHEAD_S)

    def note_builds(self, seconds: float, count: int) -> None:
        self._builds_s.append(seconds / count)

    def note_trial(self, variant: int, time_us: float | None, noise: float) -> None:
        self._tried.add(variant)
        self._idle_trials += _FAILURE_SHARE if time_us is None else 1
        if time_us and time_us < self._record_us * (1 - max(0.005, noise / 2)):
            self._record_us, self._idle_trials = time_us, 0
            self._tried_at_record = len(self._tried)

    @property
    def build_cost(self) -> float:
        """Of a trial on a new build, in trials on an old one."""
        if not (self._builds_s and self._costs_s):
            return 1
        return 1 + median(self._builds_s) / median(self._costs_s)

    def is_done(self, left: int) -> bool:
        cost_s = median(self._costs_s) if self._costs_s else math.inf
        patience = min(max(_PATIENCE_S / cost_s, _LEAST_PATIENCE), _MOST_PATIENCE)
        if self._idle_trials < patience or left * cost_s < _SWEEP_S:
            return False
        # A few variants are all worth a look; of many, more the more there are.
        wanted = _VARIANTS_PER_DIGIT * math.log10(10 * self._variants)
        return (
            len(self._tried) >= min(self._variants, self._tried_at_record + wanted)
            or self._idle_trials > patience * wanted
        )
