import pickle

import numpy as np
import optuna
import pytest

import autotune
from autotune import Problem
from autotune.candidate import Candidate
from autotune.measure import finals
from autotune.measure.launcher import Launcher
from autotune.measure.recorded import RecordedMeasurer
from autotune.search.journal import Journal
from autotune.tuning.run import run
from autotune.tuning.settings import Settings
from tests.support import (
    DOUBLE,
    TREE,
    doubling,
    floats,
    recorded_problems,
    statuses,
    summing,
    with_quirk,
)


def test_odd_shapes_are_tried_even_when_the_budget_is_spent(source, tune):
    result = tune(summing(source(TREE), 3200, reference=(64,)), budget=1e-6)
    assert "wrong" in statuses(result).values()
    assert not result.complete


def test_a_failed_build_at_the_drivers_choice_costs_only_that(source, tune):
    kernel = source("#if BLOCK > 16\n#error\n#endif\n" + DOUBLE)
    sizes = [16, tune(doubling(source(DOUBLE, file="plain.cl"), 4096), budget=1e-6).driver_choice]
    problem = doubling(
        kernel, 4096, local_sizes=[1, *sizes], defines=lambda c: {"BLOCK": c.local_size[0]}
    )
    assert statuses(tune(problem))["default"] == "build_failed"


def test_a_winner_that_fails_its_last_check_is_dropped(source, tune, monkeypatch):
    """The first winner's output is spoiled once it has been chosen."""
    chosen, decide = [], finals.decide

    def noting(*args, **more):
        chosen.append((standings := decide(*args, **more)).winner.local_size)
        return standings

    def observe(args):
        return args[1].sum() + (chosen[:1] == [(int(args[2][0]),)])

    monkeypatch.setattr(finals, "decide", noting)
    text = with_quirk("told[0] = size;").replace("*out)", "*out, __global int *told)")
    args = [floats(48), np.zeros(48, np.float32), np.zeros(1, np.int32)]
    problem = Problem(source(text), 48, args, observe=observe, reference=(4,), local_sizes=[8, 16])
    result = tune(problem)
    assert result.local_size != chosen[0] and statuses(result)[str(*chosen[0])] == "wrong"


def test_a_header_edited_during_tuning_stores_nothing(source, tune, tmp_path, cache_dir):
    (header := tmp_path / "h.h").write_text("#define A 1\n")
    with pytest.raises(autotune.ProblemError, match="changed during tuning"):
        tune(
            doubling(source('#include "h.h"\n' + DOUBLE)),
            progress=lambda *_: header.write_text("#define A 2\n"),
        )
    assert not list(cache_dir.glob("*.json"))


def test_cold_runs_are_marked_and_the_result_reads_as_a_report(source, tune):
    result = tune(doubling(source(DOUBLE), 4), cold=True, sampler=optuna.samplers.RandomSampler(0))
    trials = result.trials.set_index("local_size")
    assert set(trials.cold) == {"yes"} and set(trials.index) == {"default", "1", "2", "4"}
    assert trials.median_us[str(result.local_size[0])] == pytest.approx(result.time_us, abs=1e-3)
    assert result.speedup_interval[0] <= result.speedup <= result.speedup_interval[1]


def test_other_global_sizes_give_the_first_guesses(source, tune):
    kernel, order = source(DOUBLE), []
    best = tune(doubling(kernel, 210, local_sizes=[6, 14, 30])).local_size
    tune(doubling(kernel, 2310), progress=lambda trial, _: order.append(trial.candidate.local_size))
    assert order[:2] == [None, best]


def test_a_whole_run_replays_from_a_recording():
    for setup, trials in recorded_problems():
        first, again = (
            run(setup, RecordedMeasurer(trials.values()), Journal(), Settings()) for _ in range(2)
        )
        assert first.trials == again.trials and first.standings == again.standings
        best_us = min(trial.median_us for trial in trials.values() if trial.right)
        assert first.complete and trials[first.standings.winner].median_us < 1.08 * best_us
        assert len(first.standings.samples_us[first.standings.winner]) >= 6


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.needs("large groups")
def test_optunas_own_plots_work_on_the_study(source, tune, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    pytest.importorskip("matplotlib")
    from optuna.visualization import matplotlib as plots

    kernel = source(with_quirk("if (size == 3) return;"))
    result = pickle.loads(
        pickle.dumps(
            tune(doubling(kernel, reference=(4,), parameters={"P": [1, 2]}), exhaustive=True)
        )
    )
    failed = {t.params["x"] for t in result.study.trials if t.state.name == "FAIL"}
    assert failed == {3} and len(result.study.trials) == result.legal
    for name in (
        "optimization_history",
        "slice",
        "contour",
        "parallel_coordinate",
        "intermediate_values",
        "timeline",
    ):
        assert getattr(plots, f"plot_{name}")(result.study) is not None


def test_a_kernel_that_overruns_at_all_sizes_but_its_own_is_not_hopeless(source, tune):
    kernel = source("kernel void k(global int *out) { out[get_group_id(0)] = 1; }")
    result = tune(autotune.Problem(kernel, 240, [np.zeros(1, np.int32)], reference=(240,)))
    assert result.local_size == (240,) and len(result.rejected) > 8


def test_a_noisy_run_says_so_and_leaves_a_finished_entry_alone(
    source, tune, cache_dir, monkeypatch
):
    problem, real = doubling(source(DOUBLE), 6), Launcher.time
    assert tune(problem).complete
    before = (path := next(cache_dir.glob("*.json"))).read_text()

    def stalled(*call):
        """Size 1 stalls in every other round, and all others in the rounds between."""
        return {
            c: [100.0 ** ((n + (c.local_size == (1,))) % 2) for n in range(len(own))]
            for c, own in real(*call).items()
        }

    monkeypatch.setattr(Launcher, "time", stalled)
    monkeypatch.setattr(
        "autotune.tuning.winner._contenders", lambda *_: [Candidate((1,)), Candidate((6,))]
    )
    result = tune(problem)
    assert result.noisy and not result.complete and "too noisy" in result.advice
    assert path.read_text() == before
