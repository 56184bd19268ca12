"""An Optuna pruner that drops clear losers after a launch or two."""

import math
from collections.abc import Sequence

import optuna

from autotune.measure.statistics import spread


class LoserPruner(optuna.pruners.BasePruner):
    """Step 0 is the checked launch, which may run cold. Step 1 adds warm ones."""

    def __init__(self, cpu: bool) -> None:
        self._cold_start_us = 20_000 if cpu else 10  # a CPU's threads and caches wake slowly
        self.best_us = math.inf
        self._spreads: list[float] = []

    @property
    def noise(self) -> float:
        """The usual relative scatter of one sample."""
        recent = sorted(self._spreads[-15:])
        return recent[len(recent) // 2] if recent else 0.02

    def note(self, time_us: float, samples_us: Sequence[float]) -> None:
        self.best_us = min(self.best_us, time_us)
        if len(samples_us) > 2:
            self._spreads.append(spread(samples_us))

    def prune(self, study: optuna.Study, trial: optuna.trial.FrozenTrial) -> bool:
        fastest_us = min(trial.intermediate_values.values())
        if trial.last_step == 0:
            return fastest_us > self.best_us * (2.5 + 10 * self.noise) + min(
                self._cold_start_us, 8 * self.best_us
            )
        return fastest_us > self.best_us * (1.1 + 4 * self.noise)
