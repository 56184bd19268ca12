import numpy as np
import pytest

from autotune import CheckError, Problem
from tests.support import doubling, statuses, with_quirk


def test_the_spare_lane_of_a_three_vector_is_not_compared(source, tune):
    kernel = source("""
        __kernel void lanes(__global float3 *out) {
            ((__global float4 *)out)[get_global_id(0)] = (float4)(1, 2, 3, get_local_size(0));
        }""")
    assert not tune(Problem(kernel, 12, [np.zeros((12, 4), np.float32)])).rejected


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


@pytest.mark.parametrize(("name", "dtype"), [("uchar", "u1"), ("long", "i8"), ("double", "f8")])
@pytest.mark.parametrize("place", [0, 17, 36])
@pytest.mark.needs("large groups", "doubles")
def test_one_wrong_element_is_found_wherever_it_lies(source, tune, name, dtype, place):
    kernel = source(f"""
        __kernel void mark(__global {name} *out, int place) {{
            out[get_global_id(0)] = 100 + (get_local_size(0) == 37 && get_global_id(0) == place);
        }}""")
    result = tune(
        Problem(kernel, 37, [np.zeros(37, dtype), place], reference={0: np.full(37, 100)})
    )
    assert f"index {place} is 101" in result.trials.set_index("local_size").reason["37"]


def test_outputs_that_the_reference_leaves_out_must_still_agree(source, tune):
    kernel = source("""
        __kernel void two(__global int *a, __global int *b) {
            a[get_global_id(0)] = 1; b[get_global_id(0)] = get_local_size(0);
        }""")
    args = [np.zeros(12, np.int32), np.zeros(12, np.int32)]
    with pytest.raises(CheckError, match="None if it is scratch"):
        tune(Problem(kernel, 12, args, reference={0: np.ones(12)}))
    assert not tune(Problem(kernel, 12, args, reference={0: np.ones(12), 1: None})).rejected


def test_all_of_a_large_buffer_is_compared(source, tune):
    """This fails on llvmpipe if a work-item of the comparison has too much to do."""
    count, place = 16 << 20, (16 << 20) - 77
    kernel = source(
        f"kernel void k(global int *out) {{ out[{place}] = 1 + (get_local_size(0) == 2); }}"
    )
    result = tune(Problem(kernel, 2, [np.zeros(count, np.int32)], reference=(1,)))
    assert statuses(result)["2"] == "wrong"
