import math
import random
from dataclasses import replace

import optuna
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autotune import ProblemError
from autotune.candidate import Candidate, Trial
from autotune.measure.recorded import RecordedMeasurer
from autotune.search.journal import Journal
from autotune.search.prior import Hardware
from autotune.search.sampler import WorkGroupSampler
from autotune.search.study import Search
from autotune.space.limits import Limits
from autotune.space.space import list_space
from tests.support import Stop, recorded_problems, stop_after

LIMITS, GPU = Limits((1024, 1024, 64), 1024, 1024, 0), Hardware(False, 100, 32, 1024)


def searcher(whole, time_us, parameters=None, **how):
    space = list_space(LIMITS, whole, parameters=parameters)
    times = {c: time_us(c) for c in map(space.__getitem__, range(len(space)))}
    trials = [Trial(c, "ok", (t,)) if t else Trial(c, "wrong") for c, t in times.items()]
    how = {"journal": Journal(), "sampler": None, "seed": 0, "on_trial": id, **how}
    return Search(space, RecordedMeasurer(trials), whole, GPU, **how), times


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
    grid = [{"x": [3, 48], "y": [1, 8], "-DA": [2]}] * (name == "GridSampler")
    order, stop = stop_after(4 if grid else 25)
    sampler = getattr(optuna.samplers, name)(*grid, seed=0)
    search, times = searcher((48, 96), bowl(8, 8), {"A": [1, 2]}, sampler=sampler, on_trial=stop)
    with pytest.raises(Stop):
        search.run(exhaustive=True)
    tried = [trial.candidate for trial in order]
    assert len(set(tried) & set(times)) == len(tried)
    assert [tuple(t.params.values()) for t in search.finish().trials] == [
        (*c.local_size, c.parameters["A"]) for c in tried
    ]
    assert not grid or {c.local_size for c in tried} == {(3, 1), (3, 8), (48, 1), (48, 8)}


def test_the_study_holds_what_was_measured_and_how_it_ended():
    def time_us(c):
        return 0 if c.local_size[0] == 3 else bowl(8, 8)(c) * (1 + (c.parameters["B"] == "y"))

    search, times = searcher((24, 16), time_us, {"B": ["x", "y"]})
    search.run(exhaustive=True)
    study, states = search.finish(), {"ok": "COMPLETE", "pruned": "PRUNED", "wrong": "FAIL"}
    assert isinstance(study.sampler, WorkGroupSampler) and len(study.trials) == len(times)
    for trial in study.trials:
        candidate = Candidate((trial.params["x"], trial.params["y"]), {"B": trial.params["-DB"]})
        assert trial.state.name == states[search.trials[candidate].status]
        assert trial.value == (times[candidate] or None)
    assert study.best_params == {"x": 8, "y": 8, "-DB": "x"}


def test_a_trial_that_is_overturned_later_is_no_longer_the_studys_best():
    search, times = searcher((64,), bowl(8))
    search.run(exhaustive=True)
    search.add(Trial(Candidate((8,)), "wrong"))
    study = search.finish()
    assert len(study.trials) == len(times) and study.best_params["x"] in (4, 16)


def test_ten_trials_come_near_the_best_of_a_recorded_report():
    shares = []
    for setup, trials in recorded_problems():
        order, stop = stop_after(10)
        how = {"journal": Journal(), "sampler": None, "seed": 0, "on_trial": stop}
        search = Search(
            setup.space, RecordedMeasurer(trials.values()), setup.global_size, setup.hardware, **how
        )
        with pytest.raises(Stop):
            search.run(exhaustive=True)
        best_us = min(
            t.median_us for t in trials.values() if t.right and not t.candidate.is_default
        )
        shares.append(best_us / min(trials[t.candidate].median_us for t in order if t.right))
    assert len(shares) == 10 and sum(shares) / 10 > 0.98 and min(shares) > 0.85


def test_macros_are_found_in_a_space_larger_than_the_pool():
    def time_us(c):
        return (
            bowl(64)(c)
            * (1 + abs(math.log2(c.parameters["A"] / 8)))
            * (1 + abs(c.parameters["B"] - 3) / 2)
        )

    parameters = {"A": [1, 2, 4, 8, 16, 32], "B": range(8), "C": range(30)}
    search, times = searcher((1024,), time_us, parameters, on_trial=stop_after(80)[1])
    with pytest.raises(Stop):
        search.run(exhaustive=True)
    assert len(times) > 15000 and times[winner(search)] == 100


def test_a_lone_fast_variant_beside_the_leaders_is_found():
    def time_us(c):
        a, b = c.parameters.values()
        return bowl(64)(c) * (0.5 if (a, b) == (4, 6) else 1 + abs(a - 4) / 4 + abs(b - 4) / 4)

    search, times = searcher((1024,), time_us, {"A": range(12), "B": range(12)})
    assert search.run() and times[winner(search)] == 50


@pytest.mark.filterwarnings("ignore:The value")
def test_a_grid_of_positions_is_refused_with_the_remedy():
    search, _ = searcher((48,), bowl(8), sampler=optuna.samplers.GridSampler({"x": [0]}))
    with pytest.raises(ProblemError, match="as values, not as positions"):
        search.run()


def test_a_plain_problem_gets_fewer_idle_trials():
    plain, other = (
        searcher((1920, 1080), lambda _: 50.0, is_plain=is_plain)[0] for is_plain in (True, False)
    )
    assert plain.run() and other.run()
    assert 12 <= len(plain.trials) < len(other.trials) / 2


def test_a_candidate_is_not_dropped_for_the_cold_launch_that_follows_its_check():
    class Evicting(RecordedMeasurer):
        """The smaller a group, the faster it is when warm, and the more it waits for memory."""

        is_cold = False

        def check(self, candidate):
            trial = super().check(candidate)
            self.is_cold = True
            return replace(trial, samples_us=(2000.0 - 10 * candidate.local_size[0],))

        def time(self, candidates, rounds):
            samples = super().time(candidates, rounds)
            if self.is_cold:
                samples[candidates[0]][0] = 2000.0 - 10 * candidates[0].local_size[0]
            self.is_cold = False
            return samples

    space = list_space(LIMITS, (64,))
    candidates = [space[index] for index in reversed(range(len(space)))]
    measurer = Evicting(Trial(c, "ok", (1000.0 + c.local_size[0],)) for c in candidates)
    how = {"journal": Journal(), "sampler": None, "seed": 0, "on_trial": id}
    search = Search(space, measurer, (64,), GPU, **how)
    search.measure(candidates)
    assert [search.trials[c].median_us for c in candidates] == [
        1064,
        1032,
        1016,
        1008,
        1004,
        1002,
        1001,
    ]
