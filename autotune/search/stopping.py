"""When more search cannot pay."""

import math
from collections import deque
from statistics import median

from autotune.search.constants import PATIENCE


class Stopping:
    """Stop once enough trials, and enough variants, have gone by without a better time.

    The cheaper a trial is, the longer it pays to go on.
    """

    def __init__(self, variants: int, builders: int, is_plain: bool) -> None:
        self._variants, self._builders = variants, builders
        self._share = PATIENCE.plain_share if is_plain else 1
        self._costs_s: deque[float] = deque(maxlen=PATIENCE.cost_window)
        self._builds_s: deque[float] = deque(maxlen=PATIENCE.cost_window)
        self._record_us, self._leader = math.inf, -1
        self._idle_trials = 0.0  # on old builds, since the record
        self._streak = 0  # of those, since the last new build
        self._tried: set[int] = set()  # variants
        self._tried_at_record = 0

    def note_cost(self, seconds: float) -> None:
        """Record how long a trial took, without its build."""
        self._costs_s.append(seconds + PATIENCE.trial_overhead_s)

    def note_builds(self, seconds: float, count: int) -> None:
        """Record how long a batch of parallel builds took."""
        self._builds_s.append(seconds / count)

    def note_trial(self, variant: int, time_us: float | None, noise: float) -> None:
        """Record a trial's time, or None if it failed. `noise` is a share of the time."""
        if variant in self._tried:
            self._streak += 1
            self._idle_trials += PATIENCE.failure_trials if time_us is None else 1
        else:
            self._streak = 0
            self._tried.add(variant)
        least_gain = max(PATIENCE.least_gain, PATIENCE.least_gain_of_noise * noise)
        if time_us and time_us < self._record_us * (1 - least_gain):
            clear_gain = time_us < self._record_us * (1 - PATIENCE.least_variant_gain)
            if clear_gain and variant != self._leader:
                self._tried_at_record = len(self._tried)
            self._record_us, self._leader = time_us, variant
            self._idle_trials = self._streak = 0

    @property
    def fillers_pay(self) -> bool:
        """Where builds go on in the background: another size on an old one beats waiting."""
        return self._streak < PATIENCE.filler_trials

    @property
    def build_cost(self) -> float:
        """Of a trial on a new build, in trials on an old one; below 1 once those stop paying."""
        if not (self._builds_s and self._costs_s):
            return 1
        ratio = 1 + median(self._builds_s) / median(self._costs_s)
        old_builds_pay = self._streak < PATIENCE.streak_share * ratio * self._builders
        return ratio if old_builds_pay else PATIENCE.favoured_build_cost

    def is_done(self, left: int) -> bool:
        """Whether to stop, with `left` candidates untried."""
        cost_s = median(self._costs_s) if self._costs_s else math.inf
        affordable = self._share * PATIENCE.idle_s / cost_s
        patience = min(max(affordable, PATIENCE.least_idle_trials), PATIENCE.most_idle_trials)
        # Where each variant has one size, or each candidate is a build, no trial is on an old one.
        idle_variants = len(self._tried) - self._tried_at_record
        idle = self._idle_trials + idle_variants / PATIENCE.variants_per_idle_trial
        if idle < patience or left * cost_s < self._share * PATIENCE.sweep_s:
            return False
        # A few variants are all worth a look; of many, more the more there are.
        digits = math.log10(10 * self._variants)
        wanted = PATIENCE.variants_per_digit * digits
        wanted += PATIENCE.variants_per_builder * (self._builders - 1)
        enough_variants = len(self._tried) >= min(self._variants, self._tried_at_record + wanted)
        return enough_variants or self._idle_trials > patience * wanted
