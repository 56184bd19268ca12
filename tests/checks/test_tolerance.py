import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autotune import CheckError, Problem
from autotune.checks import tolerance
from tests.support import floats, with_quirk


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
    assert tolerance.value_difference(got, want, None, None) is None
    got[place] += 0.01
    assert tolerance.value_difference(got, want, None, None).startswith(f"index {place} ")
