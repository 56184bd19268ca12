"""The search and the statistics, on invented timings."""

import json
import math
import random

import numpy as np
import optuna
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autotune.candidate import Candidate, Trial
from autotune.limits import Limits
from autotune.measure.estimates import ratio
from autotune.measure.finals import decide
from autotune.measure.recording import Recording
from autotune.model import Hardware
from autotune.search.journal import Journal
from autotune.search.probes import odd_shapes
from autotune.search.study import Search
from autotune.space import list_space
from benchmarks.simulation import DEFAULT, NoisyDevice, false_claims
from tests.support import DOUBLE, doubling

LIMITS, GPU = Limits((1024, 1024, 64), 1024, 1024, 0), Hardware(False, 100, 32, 1024)


def searcher(whole, time_us, parameters=None, **how):
    space = list_space(LIMITS, whole, parameters=parameters)
    times = {c: time_us(c) for c in map(space.__getitem__, range(len(space)))}
    trials = [Trial(c, "ok", (t,)) if t else Trial(c, "wrong") for c, t in times.items()]
    return Search(space, Recording(trials), whole, GPU, journal=Journal(None), **how), times


def bowl(*best):
    return lambda c: (
        100 + 40 * sum(abs(math.log2(a / b)) for a, b in zip(c.local_size, best, strict=True))
    )


def winner(search):
    return min((t for t in search.trials.values() if t.right), key=lambda t: t.median_us).candidate


@pytest.mark.parametrize(("whole", "best"), [((768 * 5 * 81,), (768,)), ((7680, 4320), (4, 40))])
def test_it_finds_an_odd_best_and_stops_by_itself(whole, best):
    search, times = searcher(whole, bowl(*best))
    assert search.run()
    assert winner(search).local_size == best
    assert len(whole) == 1 or len(search.trials) < len(times) / 2
    assert "pruned" in {trial.status for trial in search.trials.values()}


@settings(max_examples=12)
@given(st.lists(st.integers(1, 60), min_size=1, max_size=3), st.integers(0, 99), st.booleans())
def test_a_sweep_tries_each_legal_candidate_once(whole, seed, with_parameters):
    chance, order = random.Random(seed), []
    parameters = {"A": [1, 3], "B": ["x", "y"]} if with_parameters and len(whole) < 3 else None
    search, times = searcher(
        tuple(whole), lambda _: chance.choice([0, 1, 5, 900]), parameters, on_trial=order.append
    )
    search.run(exhaustive=True)
    assert len(order) == len(times) and {trial.candidate for trial in order} == set(times)


def test_it_gives_up_when_nothing_is_right():
    search, times = searcher((7680, 4320), lambda _: 0)
    search.run()
    assert len(search.trials) == 200 < len(times)


def test_failures_among_odd_sizes_do_not_hide_the_best_power_of_two():
    def time_us(c):
        return 0 if c.local_size[0] & (c.local_size[0] - 1) else bowl(16)(c)

    search, _ = searcher((1024 * 3 * 5 * 7 * 9,), time_us)
    search.run()
    assert winner(search).local_size == (16,)


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize(
    "name", ["TPESampler", "RandomSampler", "BruteForceSampler", "GridSampler"]
)
def test_stock_samplers_stay_legal_and_never_repeat(name):
    arguments = [{"x": [0, 3], "y": [0, 1]}] * (name == "GridSampler")
    order = []
    search, times = searcher(
        (48, 96),
        bowl(8, 8),
        sampler=getattr(optuna.samplers, name)(*arguments, seed=0),
        on_trial=order.append,
    )
    search.run(exhaustive=True, most=4 if arguments else 25)
    assert (
        len({trial.candidate for trial in order} & set(times))
        == len(order)
        == (4 if arguments else 25)
    )


def test_macros_are_found_in_a_space_larger_than_the_pool():
    def time_us(c):
        return (
            bowl(64)(c)
            * (1 + abs(math.log2(c.parameters["A"] / 8)))
            * (1 + abs(c.parameters["B"] - 3) / 2)
        )

    parameters = {"A": [1, 2, 4, 8, 16, 32], "B": range(8), "C": range(30)}
    search, times = searcher((1024,), time_us, parameters)
    search.run(exhaustive=True, most=80)
    assert len(times) > 15000 and times[winner(search)] == 100


def test_a_lone_fast_variant_beside_the_leaders_is_found():
    def time_us(c):
        a, b = c.parameters.values()
        return bowl(64)(c) * (0.5 if (a, b) == (4, 6) else 1 + abs(a - 4) / 4 + abs(b - 4) / 4)

    search, times = searcher((1024,), time_us, {"A": range(12), "B": range(12)})
    assert search.run() and times[winner(search)] == 50


def test_odd_shapes_cover_what_was_not_tried():
    sizes = list_space(LIMITS, (1920, 1080)).sizes
    chosen = sizes[
        odd_shapes(sizes, np.zeros(len(sizes)), (sizes == (32, 8)).all(axis=1), (1920, 1080))
    ]
    assert (chosen & (chosen - 1)).any(axis=0).all() and (chosen[:, 0] < chosen[:, 1]).any()
    assert chosen.prod(axis=1).min() <= 16 and chosen.prod(axis=1).max() > 768


def test_equal_candidates_seldom_claim_a_gain():
    assert false_claims(0.05, 150) <= 0.05


def test_the_interval_covers_the_true_ratio():
    chance = np.random.default_rng(0)
    found = [ratio(*(chance.lognormal(0, 0.2, (2, 12)) * [[3], [2]])) for _ in range(1000)]
    assert 0.95 <= np.mean([r.low <= 1.5 <= r.high for r in found]) < 0.99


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


def test_cold_runs_are_marked_and_the_result_reads_as_a_report(source, tune):
    result = tune(doubling(source(DOUBLE), 4), cold=True, sampler=optuna.samplers.RandomSampler(0))
    trials = result.trials.set_index("local_size")
    assert set(trials.cold) == {"yes"} and set(trials.index) == {"default", "1", "2", "4"}
    assert trials.median_us[str(result.local_size[0])] == pytest.approx(result.time_us, abs=1e-3)
    assert result.speedup_interval[0] <= result.speedup <= result.speedup_interval[1]


def test_other_global_sizes_give_the_first_guesses(source, tune):
    kernel, order = source(DOUBLE), []
    best = tune(doubling(kernel, 210)).local_size
    tune(doubling(kernel, 2310), progress=lambda trial, _: order.append(trial.candidate.local_size))
    assert order[:2] == [(), best]


def test_the_replay_benchmark(python, pytestconfig):
    report = pytestconfig.rootpath / "results" / "h100.csv"
    done = python(
        "-m",
        "benchmarks.replay",
        report,
        "--after=1,5",
        "--seeds=1",
        "--json",
    )
    shares = json.loads(done.stdout)
    assert 0 < shares["1"]["worst"] <= shares["1"]["mean"] <= shares["5"]["mean"] <= 1


def test_ten_trials_come_near_the_best_of_a_recorded_report(python, pytestconfig):
    report = pytestconfig.rootpath / "results" / "h100.csv"
    done = python("-m", "benchmarks.replay", report, "--after=10", "--seeds=2", "--json")
    assert json.loads(done.stdout)["10"]["mean"] > 0.97
