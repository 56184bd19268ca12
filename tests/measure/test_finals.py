import numpy as np
import pytest

from autotune.candidate import Candidate, Trial
from autotune.measure.finals import decide
from autotune.measure.recorded import RecordedMeasurer

DEFAULT = Candidate(None)


def noisy(true_us, noise, seed):
    """One sample in twenty is an outlier."""
    chance, count = np.random.default_rng(seed), 2000
    spikes = np.where(chance.random(count) < 0.05, chance.uniform(1.5, 6, count), 1)
    scatter = chance.lognormal(0, noise, count) * spikes
    return RecordedMeasurer(
        [Trial(c, "ok", (t * scatter).tolist()) for c, t in true_us.items()], seed
    )


def test_equal_candidates_seldom_claim_a_gain():
    contenders = [Candidate((side,)) for side in range(1, 9)]
    true_us = dict.fromkeys([*contenders, DEFAULT], 100)
    runs = [
        decide(noisy(true_us, 0.05, seed), contenders, DEFAULT, allowance_s=60)
        for seed in range(150)
    ]
    assert np.mean([standings.gain for standings in runs]) <= 0.05


A, B, C = (Candidate((side,)) for side in (1, 2, 3))


def all_standings(true_us, **how):
    return [
        decide(noisy(true_us, 0.002, seed), [A, B, C], DEFAULT, allowance_s=60, **how)
        for seed in range(20)
    ]


def test_ties_break_the_same_way_every_time():
    for standings in all_standings({A: 110, B: 100, C: 100, DEFAULT: 150}):
        assert (standings.winner, standings.tied, standings.gain) == (B, (C,), True)
        assert standings.speedup.value == pytest.approx(1.5, rel=0.03)


def test_the_default_wins_only_where_it_is_measurably_faster():
    assert {
        v.winner
        for v in all_standings({A: 100, B: 120, C: 120, DEFAULT: 100}, default_may_win=True)
    } == {A}
    assert {
        v.winner for v in all_standings({A: 100, B: 120, C: 120, DEFAULT: 90}, default_may_win=True)
    } == {DEFAULT}
