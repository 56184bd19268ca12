import numpy as np
import pytest

from autotune import CheckError, Problem
from autotune.worker import pool
from autotune.worker.client import Worker, WorkerLost
from autotune.worker.requests import Clear, LaunchAndInspect
from tests.support import DOUBLE, doubling, with_quirk

SEGFAULT = "if (size == 3) out[i + (1ul << 44)] = 1;"


HANG = "if (size == 6) while (((volatile __global const float *)in)[0] > 0) out[i] = 0;"


@pytest.mark.needs("long loops")
def test_a_crash_and_a_hang_cost_one_candidate_each(source, tune, runtime, cpu):
    if runtime.platform.name == "Oclgrind":
        pytest.skip("a simulator logs a stray write and goes on")
    result = tune(
        doubling(source(with_quirk(SEGFAULT + HANG)), 24, reference=(4,)),
        device=runtime,
        exhaustive=True,
    )
    assert {str(t.candidate): t.status for t in result.rejected if t.candidate.local_size} == {
        "3": "crashed",
        "6": "timeout",
    }
    assert len(result.trials) == 9


def test_a_write_far_past_the_end_is_blamed_on_its_own_size(source, tune, cpu):
    kernel = source(with_quirk("if (size == 3) out[i + 100000] = 1;"))
    assert [
        (str(t.candidate), t.status) for t in tune(doubling(kernel), exhaustive=True).rejected
    ] == [("3", "crashed")]


@pytest.mark.parametrize("shows", ["at a later launch", "when memory is freed"])
def test_damage_that_shows_late_is_traced_back(source, tune, monkeypatch, shows):
    """No kernel damages a heap the same way twice, so the worker is made to die on cue."""
    real, poisoned = Worker.ask, {}

    def ask(self, request, *args, **more):
        process = self.process and self.process.pid
        sizes = [request.job.local_size] if isinstance(request, LaunchAndInspect) else []
        freed, launched = isinstance(request, Clear), sizes not in ([], [(16,)])
        if poisoned.get(process) and (freed if shows == "when memory is freed" else launched):
            self.stop()
            raise WorkerLost("the worker died (Aborted)")
        poisoned[process] = poisoned.get(process) or sizes == [(16,)]
        return real(self, request, *args, **more)

    monkeypatch.setattr(Worker, "ask", ask)
    result = tune(
        doubling(source(DOUBLE), local_sizes=[1, 2, 16, 24, 48], reference=(48,)), exhaustive=True
    )
    assert [(str(t.candidate), t.status) for t in result.rejected] == [("16", "crashed")]
    (trial,) = (t for t in result.study.trials if t.params == {"x": 16})
    assert trial.state.name == "FAIL"


def test_a_build_that_kills_the_compiler_costs_one_candidate(source, tune, cpu):
    kernel = source("#if P == 2\n#pragma clang __debug crash\n#endif\n" + DOUBLE)
    result = tune(doubling(kernel, 4, parameters={"P": [1, 2, 3]}), exhaustive=True)
    assert [trial.candidate.parameters for trial in result.rejected] == [{"P": 2}]
    assert len(result.trials) == 1 + 3 + 1 + 3


def test_random_indices_stop_the_run_with_advice(source, tune, cpu):
    kernel = source(
        "__kernel void scatter(__global long *at, __global int *out) { out[at[get_global_id(0)]] = 1; }"
    )
    with pytest.raises(CheckError, match="random values that the kernel uses as indices"):
        tune(Problem(kernel, 8, [np.full(8, 1 << 44), np.zeros(8, np.int32)]))


def test_a_worker_killed_from_outside_convicts_nobody(source, tune):
    def kill_once(trial, _):
        if trial.candidate.local_size == (12,):
            for worker in pool._everyone:
                worker.process and worker.process.kill()

    assert not tune(doubling(source(DOUBLE)), exhaustive=True, progress=kill_once).rejected
