from dataclasses import replace

import numpy as np
import pyopencl as cl
import pytest

import autotune
from autotune import Problem
from autotune.tuning.listing import Listing
from autotune.worker.client import Worker
from autotune.worker.requests import Build
from autotune.worker.session import open_session
from tests.support import DOUBLE, PARTIAL_SUMS, build, doubling, floats, statuses, with_quirk


def test_a_grid_launches_groups_times_local_and_is_never_inferred(source, tune, device):
    kernel, args = (
        source(PARTIAL_SUMS),
        [np.arange(100, dtype=np.int32), 100, np.zeros(4, np.int32)],
    )
    problem = Problem(
        kernel, 100, args, grid=lambda c: 4 * c.local_size[0], observe=lambda a: a[2].sum()
    )
    result = tune(problem)
    assert result.launch_size == (4 * result.local_size[0],)
    launch = autotune.best_launch(kernel, 100, device)
    assert (launch.local_size, launch.global_size) == (result.local_size, result.launch_size)
    with pytest.raises(autotune.NoSafeSizeError):
        autotune.best_local_size(kernel, 10007, device)


def test_a_macro_tied_to_the_size(source, tune, device):
    text = """
        __kernel __attribute__((reqd_work_group_size(BLOCK, 1, 1))) void flip(__global int *data) {
            __local int tile[BLOCK];
            tile[get_local_id(0)] = data[get_global_id(0)];
            barrier(CLK_LOCAL_MEM_FENCE);
            data[get_global_id(0)] = tile[get_local_id(0)] + 1;
        }"""
    kernel = source(text)
    result = tune(
        Problem(kernel, 6, [np.zeros(6, np.int32)], defines=lambda c: {"BLOCK": c.local_size[0]})
    )
    assert set(statuses(result)) == {"1", "2", "3", "6"} and not result.rejected
    assert autotune.best_launch(kernel, 6, device).macros == {"BLOCK": str(result.local_size[0])}
    for block, count in ((2, 6), (3, 600), (8, 64)):
        assert autotune.best_local_size(
            build(device, text, "flip", [f"-DBLOCK={block}"]), count
        ) == (block,)
    with pytest.raises(autotune.NoSafeSizeError):
        autotune.best_local_size(build(device, text, "flip", ["-DBLOCK=2"]), 7)


def test_parameters_are_searched_with_the_size(source, tune, device, monkeypatch):
    text = """
        #if WIDE == 3
        #error no threes
        #endif
        __kernel void fill(__global int *out) {
            for (int i = 0; i < (WIDE == 4 ? 3 : WIDE); i++) out[get_global_id(0) * WIDE + i] = 7;
        }"""
    requests, real = [], Worker.post
    monkeypatch.setattr(Worker, "post", lambda *call: requests.append(type(call[1])) or real(*call))
    kernel = source(text)
    problem = Problem(
        kernel, 24, [np.zeros(24, np.int32)], reference={0: np.full(24, 7)},
        parameters={"WIDE": [1, 2, 3, 4]}, grid=lambda c: 24 // c.parameters["WIDE"],
    )  # fmt: skip
    result = tune(problem, exhaustive=True)
    assert requests.count(Build) == 4
    by_variant = (
        result.trials[result.trials.local_size != "default"].groupby("parameters").status.agg(list)
    )
    assert by_variant["WIDE=3"] == ["build_failed"] and set(by_variant["WIDE=4"]) == {"wrong"}
    assert result.parameters["WIDE"] in (1, 2)
    launch = autotune.best_launch(kernel, 24, device)
    assert (launch.options, launch.global_size) == (
        [f"-DWIDE={result.parameters['WIDE']}"],
        result.launch_size,
    )
    assert 12 % autotune.best_local_size(build(device, text, "fill", ["-DWIDE=2"]), 12)[0] == 0
    with pytest.raises(autotune.NoSafeSizeError):
        autotune.best_local_size(build(device, text, "fill", ["-DWIDE=4"]), 6)


def test_a_required_size_is_the_one_candidate(source, tune, runtime):
    result = tune(
        doubling(
            source(DOUBLE.replace("void", "__attribute__((reqd_work_group_size(512,1,1))) void")),
            1024,
        ),
        device=runtime,
    )
    assert (list(result.trials.local_size), result.speedup) == (["512"], None)


def test_local_memory_limits_the_space(source, tune, device):
    kernel = source(DOUBLE.replace("*out)", "*out, __local char *spare)"))
    share = device.local_mem_size // 5
    args = [*doubling(kernel).args, lambda c: cl.LocalMemory(share * c.local_size[0])]
    assert tune(Problem(kernel, 48, args)).legal == 4


@pytest.mark.parametrize("reference", [None, (4,)])
def test_a_parameter_may_set_the_required_size(source, tune, reference):
    kernel = source(DOUBLE.replace("void", "__attribute__((reqd_work_group_size(B, 1, 1))) void"))
    trials = tune(doubling(kernel, parameters={"B": [2, 4, 8]}, reference=reference)).trials
    assert sorted(trials.parameters) == sorted("B=" + trials.local_size) == ["B=2", "B=4", "B=8"]


def test_the_reference_size_goes_with_parameters_that_allow_it(source, tune):
    kernel = source(with_quirk("if (size != T) return;"))
    fields = {
        "parameters": {"T": [2, 4, 8]},
        "where": lambda c: c.local_size[0] == c.parameters["T"],
    }
    result = tune(doubling(kernel, reference=(4,), **fields))
    assert not any(trial.candidate.local_size for trial in result.rejected)


TILED = """
    __kernel __attribute__((reqd_work_group_size(SIDE, SIDE, 1))) void add(__global float *a) {
        a[get_global_id(1) * 16 + get_global_id(0)] += 1;
    }"""


def test_each_variant_counts_only_its_required_size(source, tune):
    problem = Problem(source(TILED), (16, 16), [floats(256)], parameters={"SIDE": [2, 4, 8]})
    result = tune(problem)
    assert result.legal == 3 and not result.rejected


@pytest.mark.parametrize("sides", [[8], [2, 8]])
def test_a_required_size_may_exceed_the_device_limit(source, device, sides):
    problem = Problem(source(TILED), (16, 16), [floats(256)], parameters={"SIDE": sides})
    with open_session(problem, device, None) as session:
        session.device = replace(session.device, group_limit=16, axis_limits=(64, 64, 64))
        space = Listing(session).space
    assert [space[n].local_size for n in range(len(space))] == [(side, side) for side in sides]
