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


def test_a_default_that_is_not_safe_never_wins():
    assert {v.winner for v in all_standings({A: 100, B: 120, C: 120, DEFAULT: 50})} == {A}


def test_a_winner_is_never_slower_than_a_safe_default():
    for seed in range(40):
        for named in (None, A):
            measurer = noisy({A: 100, B: 100, DEFAULT: 100}, 0.1, seed)
            how = {"incumbents": [A], "driver_choice": named, "default_may_win": True}
            standings = decide(measurer, [A, B], DEFAULT, allowance_s=0.001, **how)
            ours, default = (
                np.median(standings.samples_us[c]) for c in (standings.winner, DEFAULT)
            )
            assert ours <= 1.003 * default and not (named and standings.winner == DEFAULT)


def busy(stall_us, share, seed):
    """A is the driver's size and 20 times slower than B, but many launches wait for a core."""
    stalls = np.random.default_rng(seed).exponential(stall_us, 500)
    stalls[int(500 * share) :] = 0
    true_us = {A: 2000, B: 100, DEFAULT: 2000}
    measurer = RecordedMeasurer(
        [Trial(c, "ok", (t + stalls).tolist()) for c, t in true_us.items()], seed
    )
    how = {"incumbents": [A], "driver_choice": A, "default_may_win": True}
    return decide(measurer, [A, B], DEFAULT, allowance_s=0.04, **how)


def test_on_a_busy_machine_the_finals_go_on_until_they_can_tell():
    runs = [busy(8000, 0.4, seed) for seed in range(30)]
    assert sum(run.winner == B and not run.noisy for run in runs) >= 27
    assert all(run.winner == B or run.noisy for run in runs)


def test_noise_that_hides_all_is_no_result():
    runs = [run for seed in range(30) if (run := busy(3e6, 1, seed)).noisy]
    assert len(runs) >= 25
    assert sum(run.winner == B for run in runs) >= 8  # the best guess, not what breaks ties


@pytest.mark.parametrize("default_may_win", [False, True])
@pytest.mark.parametrize(("named_us", "other_us"), [(108, 100), (108, 102), (120, 100), (150, 102)])
def test_a_size_that_the_driver_named_wrongly_does_not_stand_for_the_default(
    named_us, other_us, default_may_win
):
    how = {"incumbents": [A], "driver_choice": A, "default_may_win": default_may_win}
    for standings in all_standings({A: named_us, B: other_us, C: 200, DEFAULT: 100}, **how):
        assert standings.winner == (DEFAULT if default_may_win and other_us > 100 else B)
        assert not standings.noisy
