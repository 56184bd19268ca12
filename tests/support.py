"""Small kernels and made-up cache entries that several tests use."""

import functools
from dataclasses import replace

import numpy as np
import pyopencl as cl

from autotune import Problem
from autotune.cache import store
from autotune.cache.entry import Build, Entry
from autotune.opencl.devices import describe
from autotune.opencl.origin import code_of

DOUBLE = """
__kernel void twice(__global const float *in, __global float *out)
{
    out[get_global_id(0)] = 2 * in[get_global_id(0)];
}
"""

TREE = """
__kernel void tree(__global const int *in, __global int *total, __local int *part)
{
    const size_t me = get_local_id(0);
    part[me] = in[get_global_id(0)];
    for (size_t span = get_local_size(0) / 2; span; span /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < span) part[me] += part[me + span];
    }
    if (me == 0) atomic_add(total, part[0]);
}
"""


def floats(count, seed=0):
    return np.random.default_rng(seed).random(count, np.float32) + 1


def doubling(kernel, count=48, **more):
    return Problem(kernel, count, [floats(count), np.zeros(count, np.float32)], **more)


def summing(kernel, count=200, **more):
    args = [
        np.ones(count, np.int32),
        np.zeros(1, np.int32),
        lambda c: cl.LocalMemory(4 * c.local_size[0]),
    ]
    return Problem(kernel, count, args, **more)


def with_quirk(statement):
    """The doubling kernel, after a statement that may use `size`, `i`, `in` and `out`."""
    prelude = (
        f"{{\n    const size_t size = get_local_size(0), i = get_global_id(0);\n    {statement}\n"
    )
    return DOUBLE.replace("{\n", prelude)


def statuses(result):
    return dict(zip(result.trials.local_size, result.trials.status, strict=True))


context_of = functools.cache(lambda device: cl.Context([device]))


def build(device, text, name, options=()):
    return cl.Kernel(cl.Program(context_of(device), text).build(list(options)), name)


def entry(global_size, right, wrong="", **changes):
    """An entry with invented timings."""
    plain = Entry(
        kernel="twice", code="c0de", macros={}, driver="1.0", global_size=global_size,
        builds=[Build({}, right, wrong)], default_wins=False, default_us=20.0,
        restricted=bool(wrong), pad=[False] * len(global_size), grid=False, follows_size=False,
        uses_groups=False, tied={}, required=False, kernel_limit=256, multiple=32, local_bytes=0,
        complete=True, tuned_at="2027-01-01T00:00:00.000+00:00",
    )  # fmt: skip
    return replace(plain, **changes)


def put(kernel, device, *entries, driver=None):
    """Store invented entries as this kernel's on this device."""
    info, code = describe(device), code_of(kernel)
    own = [
        replace(e, code=code.digest, kernel=code.name, driver=driver or info.driver)
        for e in entries
    ]
    store.add(store.DeviceCache(info.name, info.platform, own))
