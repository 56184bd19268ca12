import numpy as np
import pyopencl as cl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autotune import CheckError, Problem
from autotune.checks import tolerance
from autotune.checks.tolerance import Allowance
from tests.support import floats, passed, with_quirk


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


@given(st.integers(0, 2**32), st.integers(0, 499), st.sampled_from([np.float32, np.float64]))
def test_rounding_passes_and_a_real_error_does_not(seed, place, dtype):
    want = np.random.default_rng(seed).standard_normal(500).astype(dtype)
    got = np.nextafter(want, 9) + np.finfo(dtype).eps
    assert tolerance.value_difference(got, want, Allowance(), {}) is None
    got[place] += 0.01
    assert tolerance.value_difference(got, want, Allowance(), {}).startswith(f"index {place} ")


SMOOTH = """kernel void smooth(global const float *in, global float *out) {
    int g = get_global_id(0), l = get_local_id(0), n = get_local_size(0);
    out[g] = 0.5f * in[g] + 0.25f * (in[g - (l > 0)] + in[g + (l < n - 1)]); }"""


@pytest.mark.parametrize("observe", [None, lambda args: args[1]], ids=["buffer", "observed"])
def test_a_broken_halo_on_a_large_offset_fails(source, tune, observe):
    values = np.random.default_rng(0).uniform(101315, 101335, 256).astype(np.float32)
    problem = Problem(source(SMOOTH), 256, [values, 0 * values], reference=(16,), observe=observe)
    assert passed(tune(problem, exhaustive=True)) == {"16"}


def test_long_sums_keep_their_tolerance_although_they_are_close_together():
    terms = np.random.default_rng(0).uniform(101315, 101335, (64, 4096)).astype(np.float32)
    allowance = Allowance(inputs=(tolerance.Spread.of(terms[0]),))
    in_turn = np.cumsum(terms, axis=1)[:, -1] / 4096
    assert tolerance.value_difference(in_turn, terms.mean(axis=1), allowance, {}) is None


ROW_SUMS = """kernel void sums(global const float *in, global float *out, local float *part) {
    int l = get_local_id(0), n = get_local_size(0); float sum = 0;
    for (int i = l; i < 4096; i += n) sum = COMBINE(sum, in[get_group_id(0) * 4096 + i]);
    part[l] = sum; barrier(CLK_LOCAL_MEM_FENCE);
    if (l) return;
    for (int i = 1; i < n - (n == 8); i++) sum = COMBINE(sum, part[i]);
    out[get_group_id(0)] = sum; }"""


def rows_problem(kernel, rows, **fields):
    args = [rows, np.full(len(rows), 7, np.float32), lambda c: cl.LocalMemory(4 * c.local_size[0])]
    sizes = {"grid": lambda c: len(rows) * c.local_size[0], "local_sizes": [1, 4, 8, 32]}
    return Problem(kernel, len(rows), args, **sizes, **fields)


@pytest.mark.parametrize("count", [1, 32])
@pytest.mark.parametrize("given", ["array", "size", "observed"])
def test_a_right_sum_near_zero_passes_and_a_wrong_one_fails(source, tune, count, given):
    rows = np.random.default_rng(0).standard_normal((count, 4096)).astype(np.float32)
    rows -= rows.mean(axis=1, keepdims=True)
    sums = rows.sum(axis=1, dtype=float)
    fields = {
        "array": {"reference": {1: sums}},
        "size": {"reference": (4,)},
        "observed": {"reference": sums.sum(), "observe": lambda args: args[1].sum()},
    }[given]
    kernel = source("#define COMBINE(a, b) (a + b)\n" + ROW_SUMS)
    assert passed(tune(rows_problem(kernel, rows, **fields))) - {"default"} == {"1", "4", "32"}


def test_a_huge_negative_marker_does_not_loosen_a_maximum(source, tune):
    rows = np.random.default_rng(0).random((32, 4096), np.float32) ** 99
    rows[:, 0] = -1e30
    kernel = source("#define COMBINE fmax\n" + ROW_SUMS)
    problem = rows_problem(kernel, rows, reference={1: rows.max(axis=1)})
    assert "varied" not in tune(problem).trials.set_index("local_size").reason["8"] != ""


def test_terms_may_cancel_although_all_inputs_are_positive(source, tune):
    rows = np.random.default_rng(0).random((1, 4096), np.float32) + 1
    rows += 1.5 - rows.mean()
    kernel = source(
        "#define COMBINE(a, b) (a + b)\n" + ROW_SUMS.replace("4096 + i])", "4096 + i] - 1.5f)")
    )
    problem = rows_problem(kernel, rows, reference={1: (rows.astype(float) - 1.5).sum(axis=1)})
    assert passed(tune(problem)) - {"default"} == {"1", "4", "32"}
