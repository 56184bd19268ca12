"""Small kernels and made-up cache entries that several tests use."""

import functools
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest

from autotune import NoSafeSizeError, Problem
from autotune.cache import store
from autotune.cache.choice import Chooser
from autotune.cache.entry import Entry, Variant
from autotune.cache.trust import Evidence
from autotune.candidate import Candidate, Trial
from autotune.opencl.devices import DeviceInfo, describe
from autotune.opencl.origin import code_of
from autotune.report.table import parse_local_size
from autotune.search.prior import Hardware
from autotune.sizes import parse_size
from autotune.space.space import Space
from autotune.tuning.setup import Setup

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or links")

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


PARTIAL_SUMS = """
    __kernel void sums(__global const int *in, int count, __global int *partial) {
        int sum = 0;
        for (int i = get_global_id(0); i < count; i += get_global_size(0)) sum += in[i];
        atomic_add(&partial[get_group_id(0)], sum);
    }"""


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


def passed(result):
    return {size for size, status in statuses(result).items() if status in ("ok", "pruned")}


context_of = functools.cache(lambda device: cl.Context([device]))


def build(device, text, name, options=()):
    return cl.Kernel(cl.Program(context_of(device), text).build(list(options)), name)


def entry(global_size, right, wrong="", **changes):
    """An entry with invented timings, of a blind kernel unless some size is wrong."""
    plain = Entry(
        kernel="twice", code="c0de", macros={}, driver="1.0", traits={}, global_size=global_size,
        arguments="a", free_integers=False, comparison="", variants=[Variant({}, right, wrong)], chosen="", as_fast="", other_bits="", disputed="",
        went_wrong=bool(wrong), restricted=bool(wrong), default_wins=False, default_us=20.0,
        pad=[False] * len(global_size), kind="group-aware" if wrong else "blind", grid=False,
        follows_size=False, required=False, kernel_limit=256, multiple=32, local_bytes=0,
        complete=True, tuned_at="2027-01-01T00:00:00.000+00:00",
    )  # fmt: skip
    return replace(plain, **changes)


def aware(global_size, right, wrong="", **changes):
    return entry(global_size, right, wrong, kind="group-aware", **changes)


def dispute(global_size, sizes, **changes):
    doubts = {"disputed": sizes, "went_wrong": True, "restricted": True, "complete": False}
    return aware(global_size, "", **doubts, **changes)


CARD = DeviceInfo("card", "platform", "1.0", "gpu", 16, (1024, 1024, 64), 1024, 49152, 1, 1)
LIMITS = replace(CARD.limits, kernel_group=256, multiple=32)


def answer(global_size, *entries, foreign=(), macros=None, limits=LIMITS):
    """The size and its origin on an invented card, or "unsafe"."""
    try:
        return Chooser(Evidence(entries, foreign, macros or {}), CARD, limits).local_size(
            global_size
        )
    except NoSafeSizeError:
        return "unsafe", None


def put(kernel, device, *entries, driver=None):
    """Store invented entries as this kernel's on this device."""
    info, code = describe(device), code_of(kernel)
    own = [
        replace(e, code=code.digest, kernel=code.name, driver=driver or info.driver)
        for e in entries
    ]
    store.add(store.DeviceCache(info.name, info.platform, own))


class Stop(BaseException):
    pass


def stop_after(count):
    seen = []

    def progress(trial, *_):
        seen.append(trial)
        if len(seen) == count:
            raise Stop

    return seen, progress


def recorded_problems():
    """Each problem of full sweeps on an H100, as a run's set-up and the trials to replay."""
    from autotune.report.read import read_reports  # child processes need not wait for pandas

    table = read_reports([Path(__file__).parent / "search" / "h100-sweeps.csv"])
    for (_, whole), rows in table.groupby(["kernel", "global_size"]):
        trials = {}
        for row in rows.itertuples():
            candidate = Candidate(parse_local_size(row.local_size))
            samples = tuple(map(float, row.samples_us.split()))
            trials[candidate] = Trial(candidate, row.status, samples)
        space = Space.of([candidate for candidate in trials if not candidate.is_default])
        hardware = Hardware(False, row.compute_units, row.preferred_multiple, row.kernel_limit)
        default = Candidate(None)
        setup = Setup(
            space, parse_size(whole), hardware, [default], default, has_reference_values=True
        )
        yield setup, trials
