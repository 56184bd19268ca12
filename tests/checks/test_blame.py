import numpy as np
import pytest

import autotune
from autotune import CheckError, Problem
from autotune.candidate import Candidate
from autotune.checks.blame import find_culprits
from tests.support import DOUBLE, doubling, statuses, with_quirk

ASSUMES_128 = """
__kernel void fill(__global int *out)
{
    for (size_t i = get_local_id(0); i < 512; i += 128) out[i] = i + 1;
}
"""


@pytest.mark.needs("large groups")
def test_a_kernel_that_assumes_128_needs_a_reference(source, tune, device):
    kernel = source(
        ASSUMES_128.replace(
            "i = get_local_id(0)", "i = get_local_id(0) + 512 * (get_local_size(0) > 128)"
        )
    )
    args = [np.zeros(512, np.int32)]
    with pytest.raises(CheckError, match=r"Local sizes disagree: \d+ .* than .*--reference SIZE"):
        tune(Problem(kernel, 96, args))
    with pytest.raises(autotune.NoSafeSizeError, match="disagreed"):
        autotune.best_local_size(kernel, 96, device)
    result = tune(Problem(kernel, 384, args, reference=(128,)), exhaustive=True)
    assert result.local_size == (128,)
    assert statuses(result)["16"] == "wrong"
    assert autotune.best_local_size(kernel, 1280, device) == (128,)
    with pytest.raises(autotune.NoSafeSizeError, match="Tune the kernel for this global size"):
        autotune.best_local_size(kernel, 1000, device)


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


@pytest.mark.parametrize("limit", [{"where": lambda c: c.local_size[0] <= 2}, {"local_sizes": [2]}])
def test_a_group_aware_kernel_never_gets_a_size_that_the_problem_leaves_out(source, tune, limit):
    kernel = source(with_quirk("if (size > 2) { out[i] = 1; return; }"))
    result = tune(doubling(kernel, 4096, **limit))
    assert (statuses(result)["default"], result.speedup) == ("refused", None)
    assert tune(doubling(source(DOUBLE), 4096, **limit)).speedup  # a blind one has its baseline


@pytest.mark.parametrize("culprit", range(9))
def test_bisection_finds_the_culprit(culprit):
    earlier, running = [Candidate((n + 1,)) for n in range(9)], [Candidate((99,))]
    assert find_culprits(running, earlier, lambda run: earlier[culprit] not in run) == [
        earlier[culprit]
    ]
