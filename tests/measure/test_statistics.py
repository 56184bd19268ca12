import numpy as np

from autotune.measure.statistics import ratio


def test_the_interval_covers_the_true_ratio():
    chance = np.random.default_rng(0)
    found = [ratio(*(chance.lognormal(0, 0.2, (2, 12)) * [[3], [2]])) for _ in range(1000)]
    assert 0.95 <= np.mean([r.low <= 1.5 <= r.high for r in found]) < 0.99
