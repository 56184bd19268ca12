from dataclasses import replace

import numpy as np
import pytest

from autotune import Problem
from autotune.cache import store
from autotune.worker.client import Worker
from autotune.worker.requests import LaunchAndInspect, Time
from autotune.worker.session import Session
from tests.support import DOUBLE, doubling, statuses


@pytest.mark.parametrize("kind", ["frontier", "done marker"])
def test_every_timed_launch_starts_from_the_original_data(source, tune, kind):
    test, clear = {"frontier": ("todo[i]", "todo[i] = 0;"), "done marker": ("!out[i]", "")}[kind]
    kernel = source(f"""
        __kernel void visit(__global int *todo, __global uint *out) {{
            const size_t i = get_global_id(0);
            if (!({test})) return;
            uint value = i;
            for (int step = 0; step < 400000; step++) value = (value ^ (value >> 7)) * 3 + step;
            out[i] = value | 1; {clear}
        }}""")
    result = tune(Problem(kernel, 4, [np.ones(4, np.int32), np.zeros(4, np.uint32)]))
    # No device runs 400,000 dependent steps in 100 µs; a launch with nothing to do takes a few.
    assert min(float(s) for samples in result.trials.samples_us for s in samples.split()) > 100


def test_a_size_within_every_reported_limit_may_be_refused(source, tune, runtime):
    """The kernel's real limit is made to look larger than it is, and the real driver refuses."""
    most = runtime.max_work_group_size
    kernel, real = source(DOUBLE), Session.build

    def generous(self, *args, **more):
        info = real(self, *args, **more)
        big = replace(
            info.limits, axes=(4 * most,) * 3, device_group=4 * most, kernel_group=4 * most
        )
        return replace(info, limits=big)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Session, "build", generous)
        result = tune(doubling(kernel, 2 * most, local_sizes=[32, 2 * most]), device=runtime)
    assert statuses(result)[str(2 * most)] == "refused"
    assert result.local_size == (32,)


def test_a_zero_time_is_measured_again_or_unusable(source, tune, monkeypatch):
    real = Worker.ask

    def stuck_at_six(self, request, *args, **more):
        reply = real(self, request, *args, **more)
        if isinstance(request, LaunchAndInspect) and request.job.local_size in [(6,), (4,)]:
            return 0.0, reply[1]
        if isinstance(request, Time):
            return [
                t * (job.local_size != (6,)) for job, t in zip(request.jobs, reply, strict=True)
            ]
        return reply

    monkeypatch.setattr(Worker, "ask", stuck_at_six)
    result = tune(doubling(source(DOUBLE)), exhaustive=True)
    assert [(str(t.candidate), "0 ns" in t.reason) for t in result.rejected] == [("6", True)]
    assert (result.trials.median_us.dropna() > 0).all()


def test_beyond_the_kernel_limit_is_opt_in_checked_and_marked(source, tune):
    kernel = source(DOUBLE)
    real = Session.build

    def modest(self, *args, **more):  # as NVIDIA reports it
        info = real(self, *args, **more)
        return replace(info, limits=replace(info.limits, kernel_group=256))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Session, "build", modest)
        problem = doubling(kernel, 1024, local_sizes=[128, 256, 512])
        assert "512" not in statuses(tune(problem, exhaustive=True))
        trials = tune(problem, exhaustive=True, beyond_kernel_limit=True).trials
    assert list(trials[trials.beyond_kernel_limit == "yes"].local_size) == ["512"]


@pytest.mark.parametrize("cold", [False, True])
def test_a_cold_run_asks_for_a_flush_with_every_timing(source, tune, monkeypatch, cold):
    real, asked = Worker.ask, set()

    def ask(self, request, *args, **more):
        asked.update([request.cold] if isinstance(request, Time) else [])
        return real(self, request, *args, **more)

    monkeypatch.setattr(Worker, "ask", ask)
    tune(doubling(source(DOUBLE), 2), cold=cold)
    assert asked == {cold}


def test_a_size_that_is_merely_over_the_users_timeout_is_not_held_against_the_kernel(
    source, tune, monkeypatch
):
    real = Worker.ask

    def slow_at_six(self, request, *args, **more):
        reply = real(self, request, *args, **more)
        is_slow = isinstance(request, LaunchAndInspect) and request.job.local_size == (6,)
        return (9e6, reply[1]) if is_slow else reply

    monkeypatch.setattr(Worker, "ask", slow_at_six)
    result = tune(doubling(source(DOUBLE)), timeout=5, exhaustive=True)
    [entry] = store.read(*store.cache_files()).entries
    assert statuses(result)["6"] == "timeout" and not entry.went_wrong
