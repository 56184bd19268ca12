"""Buffers of which a launch changes only a part, and launches too slow to be worth poisoning."""

import numpy as np
import pytest

from autotune import Problem, best_local_size
from autotune.errors import Disagreement
from autotune.worker.client import Worker
from autotune.worker.requests import LaunchAndInspect
from tests.support import passed, statuses, with_quirk

LARGE = (2 << 20) + 1


@pytest.fixture
def timed_spans(monkeypatch):
    """What is restored before each timed launch, in order. None is a whole buffer."""
    spans, real = [], Worker.post

    def note(worker, request):
        spans.extend(r.span for job in getattr(request, "jobs", ()) for r in job.resets)
        return real(worker, request)

    monkeypatch.setattr(Worker, "post", note)
    return spans


@pytest.mark.parametrize("update", ["= 2", "*= 2"])
def test_only_what_a_launch_changes_is_restored_for_timing(source, tune, timed_spans, update):
    kernel = source(f"kernel void k(global float *a) {{ a[get_global_id(0) + 100000] {update}; }}")
    result = tune(Problem(kernel, 24, [np.ones(LARGE, np.float32)]))
    assert not result.rejected
    assert set(timed_spans) == ({(400000, 400096)} if "*" in update else set())


def test_a_write_outside_that_part_is_found_and_undone(source, tune, timed_spans):
    kernel = source("kernel void k(global float *a) { a[get_global_id(0)] *= 2; }")
    problem = Problem(kernel, 23, [np.ones(LARGE, np.float32)], pad=True, local_sizes=[1, 16, 23])
    result = tune(problem, exhaustive=True)
    assert statuses(result)["16"] == "wrong" and passed(result) >= {"1", "23"}
    assert timed_spans[-1] is None and best_local_size(kernel, (23,)) in [(1,), (23,)]


@pytest.mark.parametrize("launch_us", [10.0, 50_000.0])
def test_a_size_that_leaves_out_the_zeros_is_wrong(source, tune, monkeypatch, launch_us):
    real = Worker.ask

    def taking(self, request, *args, **more):
        reply = real(self, request, *args, **more)
        return (launch_us, reply[1]) if isinstance(request, LaunchAndInspect) else reply

    monkeypatch.setattr(Worker, "ask", taking)
    count = 1 << 20
    data = [(np.arange(count) < 100).astype(np.float32), np.zeros(count, np.float32)]
    kernel = source(with_quirk("if (size == 8 && i >= 100) return;"))
    result = tune(Problem(kernel, count, data, local_sizes=[8, 32], reference=32), exhaustive=True)
    assert statuses(result)["8"] == "wrong"


def dark_mask(source, update):
    """With ITEMS=3 it skips the last quarter, where this image is dark."""
    kernel = source(f"""kernel void mask(global const float *in, global int *out) {{
        for (int k = 0; k < 4 / ITEMS * ITEMS; k++) {{
            const size_t i = k * get_global_size(0) + get_global_id(0);
            out[i] {update} in[i] > 0.5f;
        }} }}""")
    image = np.random.default_rng(0).random(2 << 20, np.float32)
    image[3 << 19 :] = 0
    args, expected = [image, np.zeros(2 << 20, np.int32)], (image > 0.5).astype(np.int32)
    return Problem(
        kernel,
        1 << 19,
        args,
        parameters={"ITEMS": [1, 3]},
        local_sizes=[16, 32],
        reference={1: expected},
    )


def test_a_variant_that_leaves_out_the_zeros_is_wrong(source, tune):
    result = tune(dark_mask(source, "="), exhaustive=True)
    assert result.parameters == {"ITEMS": 1}
    assert sum("is 2139062143, expected 0" in trial.reason for trial in result.rejected) == 2


def test_a_variant_that_adds_no_zeros_shows_on_varied_data(source, tune):
    with pytest.raises(Disagreement, match="ITEMS=3 give the same output on your data"):
        tune(dark_mask(source, "+="), exhaustive=True)
