"""An Optuna pruner that drops clear losers after a launch or two."""

import math
from collections import deque
from statistics import median_high

import optuna

from autotune.measure.statistics import spread
from autotune.search.constants import PRUNING
from autotune.search.trials import Reader


class LoserPruner(optuna.pruners.BasePruner):
    """Step 0 is the checked launch, which may run cold. Step 1 adds warm ones."""

    def __init__(self, cpu: bool) -> None:
        self._cold_start_us = PRUNING.cpu_cold_start_us if cpu else PRUNING.gpu_cold_start_us
        self._warm_ratio = PRUNING.cpu_warm_ratio if cpu else PRUNING.gpu_warm_ratio
        self._best_us = math.inf
        self._spreads: deque[float] = deque(maxlen=PRUNING.noise_window)
        self._reader = Reader()

    @property
    def noise(self) -> float:
        """The usual relative scatter of one sample, as of the last `learn`."""
        return median_high(self._spreads) if self._spreads else PRUNING.assumed_noise

    def prune(self, study: optuna.Study, trial: optuna.trial.FrozenTrial) -> bool:
        if trial.last_step == 0:
            self.learn(study)
            allowed_us = self._best_us * (PRUNING.first_ratio + PRUNING.first_noises * self.noise)
            allowed_us += min(self._cold_start_us, PRUNING.cold_start_launches * self._best_us)
        else:
            allowed_us = self._best_us * (self._warm_ratio + PRUNING.warm_noises * self.noise)
        return min(trial.intermediate_values.values()) > allowed_us

    def learn(self, study: optuna.Study) -> None:
        """Take in the study's new measurements, whoever measured them."""
        for measured in self._reader.news(study):
            if measured.right:
                self._best_us = min(self._best_us, measured.median_us)
            if len(measured.samples_us) > 2:
                self._spreads.append(spread(measured.samples_us))
