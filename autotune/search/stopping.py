"""When more search cannot pay."""

import math
from collections import deque
from statistics import median

_SWEEP_S = 0.05  # a sweep this short is cheaper than deciding what to leave out
_PATIENCE_S, _LEAST_PATIENCE, _MOST_PATIENCE = 0.06, 12, 40
_OVERHEAD_S = 0.0005  # of the study, for each trial
_FAILURE_SHARE = 0.3  # a failed candidate says nothing about speed
_VARIANTS_PER_DIGIT = 5
_STREAK_SHARE = 0.3  # of the time that building takes


class Stopping:
    """Stop once enough trials, and enough variants, have gone by without a better time.

    The cheaper a trial is, the longer it pays to go on.
    """

    def __init__(self, variants: int) -> None:
        self._variants = variants
        self._costs_s: deque[float] = deque(maxlen=9)
        self._builds_s: deque[float] = deque(maxlen=9)
        self._record_us, self._leader = math.inf, -1
        self._idle_trials = 0.0
        self._tried: set[int] = set()
        self._tried_at_record = 0
        self._batch = 1
        self._streak = 0  # fruitless trials on old builds

    def note_cost(self, seconds: float) -> None:
        self._costs_s.append(seconds + _OVERHEAD_S)

    def note_builds(self, seconds: float, count: int) -> None:
        self._builds_s.append(seconds / count)
        self._batch = count

    def note_trial(self, variant: int, time_us: float | None, noise: float) -> None:
        self._streak = self._streak + 1 if variant in self._tried else 0
        if variant in self._tried:
            self._idle_trials += _FAILURE_SHARE if time_us is None else 1
        self._tried.add(variant)
        if time_us and time_us < self._record_us * (1 - max(0.005, noise / 2)):
            if variant != self._leader and time_us < 0.98 * self._record_us:
                self._tried_at_record = len(self._tried)
            self._record_us, self._leader, self._idle_trials = time_us, variant, 0
            self._streak = 0

    @property
    def build_cost(self) -> float:
        """Of a trial on a new build, in trials on an old one; none once those stop paying."""
        if not (self._builds_s and self._costs_s):
            return 1
        ratio = 1 + median(self._builds_s) / median(self._costs_s)
        return ratio if self._streak < _STREAK_SHARE * ratio * self._batch else 0.1

    def is_done(self, left: int) -> bool:
        cost_s = median(self._costs_s) if self._costs_s else math.inf
        patience = min(max(_PATIENCE_S / cost_s, _LEAST_PATIENCE), _MOST_PATIENCE)
        # Where each variant has one size, or each candidate is a build, no trial is on an old one.
        idle = self._idle_trials + (len(self._tried) - self._tried_at_record) / 3
        if idle < patience or left * cost_s < _SWEEP_S:
            return False
        # A few variants are all worth a look; of many, more the more there are.
        wanted = _VARIANTS_PER_DIGIT * math.log10(10 * self._variants) + 2 * (self._batch - 1)
        return (
            len(self._tried) >= min(self._variants, self._tried_at_record + wanted)
            or self._idle_trials > patience * wanted
        )
