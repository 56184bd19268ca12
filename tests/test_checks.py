"""Kernels that are wrong at some sizes, on a real runtime."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import autotune
from autotune import CheckError, Problem
from autotune.measure import tolerance
from autotune.measure.session import Session
from autotune.measure.supervisor import Worker
from tests.support import DOUBLE, TREE, doubling, floats, statuses, summing, with_quirk

ASSUMES_128 = """
__kernel void fill(__global int *out)
{
    for (size_t i = get_local_id(0); i < 512; i += 128) out[i] = i + 1;
}
"""


def test_a_tree_reduction_is_wrong_at_100_and_100_is_never_returned(source, tune, device):
    kernel = source(TREE)
    result = tune(summing(kernel, reference={1: [200]}), exhaustive=True)
    assert statuses(result)["100"] == "wrong"
    assert result.local_size in [(1,), (2,), (4,), (8,)]
    reason = result.trials.set_index("local_size").reason["100"]
    assert "argument 1 (int* total), index 0 is 128, expected 200" in reason
    for count in (100, 300, 1000, 6400):
        assert autotune.best_local_size(kernel, count, device) in [(1,), (2,), (4,), (8,)]


def test_odd_shapes_are_tried_even_when_the_budget_is_spent(source, tune):
    result = tune(summing(source(TREE), 3200, reference=(64,)), budget=1e-6)
    assert "wrong" in statuses(result).values()
    assert not result.complete


def test_a_kernel_that_assumes_128_needs_a_reference(source, tune, device, cache_dir):
    kernel = source(
        ASSUMES_128.replace(
            "i = get_local_id(0)", "i = get_local_id(0) + 512 * (get_local_size(0) > 128)"
        )
    )
    args = [np.zeros(512, np.int32)]
    with pytest.raises(CheckError, match=r"Local sizes disagree: \d+ .* than .*--reference \d+"):
        tune(Problem(kernel, 96, args))
    assert not list(cache_dir.glob("*.json"))
    result = tune(Problem(kernel, 384, args, reference=(128,)), exhaustive=True)
    assert result.local_size == (128,)
    assert statuses(result)["16"] == "wrong"
    assert autotune.best_local_size(kernel, 1280, device) == (128,)
    with pytest.raises(autotune.NoSafeSizeError, match="Tune the kernel for this global size"):
        autotune.best_local_size(kernel, 1000, device)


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


def test_a_size_that_writes_nothing_does_not_inherit_the_last_output(source, tune, runtime):
    problem = doubling(source(with_quirk("if (size == 6) return;")), 12, reference=(4,))
    seen = statuses(tune(problem, device=runtime, exhaustive=True))
    assert seen["6"] == "wrong" and seen["3"] in ("ok", "pruned")


def test_a_size_that_skips_only_zeros_is_wrong(source, tune):
    values = np.float32([0, 0, 1, 2] * 3)
    kernel = source(with_quirk("if (size == 3 && in[i] == 0) return;"))
    result = tune(
        Problem(kernel, 12, [values, np.zeros_like(values)], reference=(4,)), exhaustive=True
    )
    assert statuses(result)["3"] == "wrong"


def test_a_size_that_damages_an_input_is_wrong_and_the_input_is_mended(source, tune):
    kernel = source(
        with_quirk("if (size == 3) { out[i] = 2 * in[i]; ((__global float *)in)[i] = 0; return; }")
    )
    result = tune(doubling(kernel, reference=(4,)), exhaustive=True)
    assert [str(trial.candidate) for trial in result.rejected] == ["3"]
    assert "argument 0" in result.rejected[0].reason


def test_padding_without_a_bounds_check_is_caught(source, tune, runtime):
    kernel = source(DOUBLE)
    problem = doubling(kernel, 21, pad=True, local_sizes=[1, 2, 3, 7, 8, 32])
    result = tune(problem, device=runtime, exhaustive=True)
    assert {size for size, status in statuses(result).items() if status == "wrong"} == {
        "2",
        "8",
        "32",
    }
    assert "writes outside argument 1 (float* out): index 21 of 21" in result.rejected[0].reason
    assert autotune.best_launch(kernel, 63, runtime).global_size == (63,)


def test_a_write_before_the_start_is_caught(source, tune):
    kernel = source(with_quirk("if (size == 3 && i == 0) out[-1] = 5;"))
    (trial,) = tune(doubling(kernel), exhaustive=True).rejected
    assert "index -1 of 48" in trial.reason


def test_float_atomics_and_matching_nans_pass(source, tune):
    kernel = source("""
        __kernel void total(__global const float *in, volatile __global float *out) {
            out[1] = NAN; out[2] = INFINITY;
            volatile __global uint *word = (volatile __global uint *)out;
            const float mine = in[get_local_id(0) * get_num_groups(0) + get_group_id(0)];
            uint old;
            do old = *word; while (atomic_cmpxchg(word, old, as_uint(as_float(old) + mine)) != old);
        }""")
    problem = Problem(kernel, 600, [floats(600), np.zeros(3, np.float32)])
    assert not tune(problem).rejected
    with pytest.raises(CheckError, match="disagree"):
        tune(Problem(kernel, 600, problem.args, rtol=0, atol=0), exhaustive=True)


def test_skipping_a_tiny_update_is_not_within_tolerance(source, tune):
    kernel = source("""
        __kernel void nudge(__global float *x) {
            if (get_local_size(0) != 3 || get_local_id(0)) x[get_global_id(0)] += 2e-5f;
        }""")
    result = tune(Problem(kernel, 48, [floats(48)], reference=(4,)), exhaustive=True)
    assert [str(trial.candidate) for trial in result.rejected] == ["3"]


def test_a_huge_marker_value_does_not_widen_the_tolerance(source, tune):
    values = np.full(48, 1e30, np.float32)
    values[7] = 1
    kernel = source(with_quirk("if (size == 3 && i == 7) { out[i] = 3; return; }"))
    result = tune(
        Problem(kernel, 48, [values, np.zeros_like(values)], reference=(4,)), exhaustive=True
    )
    assert "index 7 is 3.0, expected 2.0" in result.rejected[0].reason


@pytest.mark.parametrize(("name", "dtype"), [("uchar", "u1"), ("long", "i8"), ("double", "f8")])
@pytest.mark.parametrize("place", [0, 17, 36])
def test_one_wrong_element_is_found_wherever_it_lies(source, tune, name, dtype, place):
    kernel = source(f"""
        __kernel void mark(__global {name} *out, int place) {{
            out[get_global_id(0)] = 100 + (get_local_size(0) == 37 && get_global_id(0) == place);
        }}""")
    result = tune(
        Problem(kernel, 37, [np.zeros(37, dtype), place], reference={0: np.full(37, 100)})
    )
    assert f"index {place} is 101" in result.trials.set_index("local_size").reason["37"]


def test_a_kernel_that_disagrees_with_itself_is_reported_as_that(source, tune, cpu):
    kernel = source("""
        __kernel void clock_in(__global uint *out) {
            uint low, high;
            __asm__ volatile("rdtsc" : "=a"(low), "=d"(high));
            out[get_global_id(0)] = low;
        }""")
    try:
        with pytest.raises(CheckError, match="disagrees with itself"):
            tune(Problem(kernel, 8, [np.zeros(8, np.uint32)]))
    except autotune.BuildError:
        pytest.skip("this runtime cannot read the processor's clock")


def test_a_reference_that_changes_nothing_proves_nothing(source, tune):
    with pytest.raises(CheckError, match="changes no buffer"):
        tune(doubling(source(with_quirk("if (in[i] > 0) return;"))))


def test_a_buffer_that_is_too_small_stops_the_run(source, tune):
    with pytest.raises(CheckError, match="too small"):
        tune(Problem(source(DOUBLE), 48, [floats(48), np.zeros(40, np.float32)]))


def test_a_reference_that_no_size_meets_stores_nothing(source, tune, cache_dir):
    with pytest.raises(CheckError, match=r"None of the .* index 0 is .*, expected 0\.0"):
        tune(doubling(source(DOUBLE), reference={1: np.zeros(48)}))
    assert not list(cache_dir.rglob("*.json*"))


def test_outputs_that_the_reference_leaves_out_must_still_agree(source, tune):
    kernel = source("""
        __kernel void two(__global int *a, __global int *b) {
            a[get_global_id(0)] = 1; b[get_global_id(0)] = get_local_size(0);
        }""")
    args = [np.zeros(12, np.int32), np.zeros(12, np.int32)]
    with pytest.raises(CheckError, match="None if it is scratch"):
        tune(Problem(kernel, 12, args, reference={0: np.ones(12)}))
    assert not tune(Problem(kernel, 12, args, reference={0: np.ones(12), 1: None})).rejected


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
    real = Worker.call

    def stuck_at_six(self, method, *args, **more):
        reply = real(self, method, *args, **more)
        if method == "check" and args[0].local_size in [(6,), (4,)]:
            return 0.0, reply[1]
        if method == "time":
            return [
                0.0 if args[0][n].local_size == (6,) else t
                for n, t in zip(args[1], reply, strict=True)
            ]
        return reply

    monkeypatch.setattr(Worker, "call", stuck_at_six)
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


@given(st.integers(0, 2**32), st.integers(0, 499), st.sampled_from([np.float32, np.float64]))
def test_rounding_passes_and_a_real_error_does_not(seed, place, dtype):
    want = np.random.default_rng(seed).standard_normal(500).astype(dtype)
    got = np.nextafter(want, 9) + np.finfo(dtype).eps
    assert tolerance.value_difference(got, want, None, None) is None
    got[place] += 0.01
    assert tolerance.value_difference(got, want, None, None).startswith(f"index {place} ")


def test_a_disagreement_limits_what_was_stored_before(source, tune, device):
    kernel = source(with_quirk("if (size == 3 && i) return;"))
    winner = tune(doubling(kernel, 140)).local_size
    with pytest.raises(CheckError, match="disagree"):
        tune(doubling(kernel, 6))
    assert autotune.best_local_size(kernel, 140, device) == winner
    assert autotune.best_local_size(kernel, 3 * 140, device)[0] % 3


def test_a_disagreement_removes_an_entry_whose_data_hid_it(source, tune, device):
    kernel = source(with_quirk("if (size == 3 && in[i] < 0) { out[i] = 1; return; }"))
    tune(doubling(kernel, 6))
    with pytest.raises(CheckError, match="disagree"):
        tune(Problem(kernel, 6, [-floats(6), np.zeros(6, np.float32)]))
    assert autotune.best_local_size(kernel, 6, device) is None


def test_a_default_that_the_problem_leaves_out_may_disagree(source, tune):
    kernel = source(with_quirk("if (size > 2) { out[i] = 1; return; }"))
    result = tune(doubling(kernel, 4096, where=lambda c: c.local_size[0] <= 2))
    assert (statuses(result)["default"], result.speedup) == ("wrong", None)


def test_a_failed_build_at_the_drivers_choice_costs_only_that(source, tune):
    kernel = source("#if BLOCK > 16\n#error\n#endif\n" + DOUBLE)
    sizes = [16, tune(doubling(source(DOUBLE, file="plain.cl"), 4096), budget=1e-6).driver_choice]
    problem = doubling(
        kernel, 4096, local_sizes=[1, *sizes], defines=lambda c: {"BLOCK": c.local_size[0]}
    )
    assert statuses(tune(problem))["default"] == "build_failed"


def test_a_winner_that_fails_its_last_check_is_dropped(source, tune, monkeypatch):
    """The first winner's output is spoiled once it has been chosen."""
    from autotune.measure import finals

    chosen, decide = [], finals.decide

    def noting(*args, **more):
        chosen.append((verdict := decide(*args, **more)).winner.local_size)
        return verdict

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


@pytest.mark.parametrize("cold", [False, True])
def test_a_cold_run_asks_for_a_flush_with_every_timing(source, tune, monkeypatch, cold):
    real, asked = Worker.call, set()

    def call(self, method, *args, **more):
        asked.update(args[2:] if method == "time" else ())
        return real(self, method, *args, **more)

    monkeypatch.setattr(Worker, "call", call)
    tune(doubling(source(DOUBLE), 2), cold=cold)
    assert asked == {cold}
