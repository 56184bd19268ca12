import pytest

from autotune.candidate import Candidate
from autotune.measure.finals import decide
from benchmarks.simulation import DEFAULT, NoisyDevice, false_claims


def test_equal_candidates_seldom_claim_a_gain():
    assert false_claims(0.05, 150) <= 0.05


A, B, C = (Candidate((side,)) for side in (1, 2, 3))


def verdicts(true_us, **how):
    return [
        decide(NoisyDevice(true_us, 0.002, seed), [A, B, C], DEFAULT, allowance_s=60, **how)
        for seed in range(20)
    ]


def test_ties_break_the_same_way_every_time():
    for verdict in verdicts({A: 110, B: 100, C: 100, DEFAULT: 150}):
        assert (verdict.winner, verdict.tied, verdict.gain) == (B, (C,), True)
        assert verdict.speedup.value == pytest.approx(1.5, rel=0.03)


def test_the_default_wins_only_where_it_is_measurably_faster():
    assert {
        v.winner for v in verdicts({A: 100, B: 120, C: 120, DEFAULT: 100}, default_may_win=True)
    } == {A}
    assert {
        v.winner for v in verdicts({A: 100, B: 120, C: 120, DEFAULT: 90}, default_may_win=True)
    } == {DEFAULT}
