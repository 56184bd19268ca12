"""How often the finals claim a gain among candidates that are all equal, with drift and outliers."""

import math
import random
import time

from autotune.candidate import Candidate
from autotune.measure.finals import decide

DEFAULT = Candidate(None)


class NoisyDevice:
    """Times that wander, trend and now and then spike, whichever candidate is running."""

    def __init__(self, true_us, noise, seed):
        self._true_us, self._noise, self._random = true_us, noise, random.Random(seed)
        self._drift, self._trend = 0.0, self._random.gauss(0, noise / 50)

    def clock_s(self):
        return time.perf_counter()

    def time(self, candidates, rounds):
        samples = {candidate: [] for candidate in candidates}
        for _ in range(rounds):
            for candidate in self._random.sample(list(candidates), len(candidates)):
                self._drift += self._random.gauss(self._trend, self._noise / 5)
                spike = self._random.uniform(1.5, 6) if self._random.random() < 0.05 else 1
                scatter = math.exp(self._drift + self._random.gauss(0, self._noise))
                samples[candidate].append(self._true_us[candidate] * scatter * spike)
        return samples


def false_claims(noise, runs):
    contenders = [Candidate((side,)) for side in range(1, 9)]
    true_us = dict.fromkeys([*contenders, DEFAULT], 100)
    standings = (
        decide(NoisyDevice(true_us, noise, seed), contenders, DEFAULT, allowance_s=60)
        for seed in range(runs)
    )
    return sum(each.gain for each in standings) / runs


if __name__ == "__main__":
    for noise in (0.003, 0.01, 0.05, 0.15):
        print(
            f"noise {noise:.1%}: a gain was claimed in {false_claims(noise, 1000):.1%} of 1,000 runs"
        )
