"""When a guarded copy can be made, and what happens where it is lost."""

from dataclasses import replace

import numpy as np
import pytest

from autotune.candidate import Candidate
from autotune.checks.local_memory import CannotTell, LocalMemoryCheck
from autotune.measure.launcher import Launcher
from autotune.measure.live import LiveMeasurer
from autotune.worker import requests
from autotune.worker.client import WorkerLost
from autotune.worker.session import open_session
from autotune.worker.workspace import Reset
from tests.checks.local_memory.support import (
    CASES,
    FILL,
    PAIRS,
    READS,
    SYNC,
    WRITES,
    checking,
    kernel,
    problem_of,
)


def test_buffers_and_their_guards_are_left_as_they_were(source, runtime):
    text = kernel(f"local float t[64]; {PAIRS} out[g + 1] += 1;")
    with checking(problem_of(source, text), runtime) as (session, verdict):
        assert verdict(64) is None
        invocation = session.invocation(Candidate((64,)))
        job = session.job(invocation)
        out = job.args[1]
        (inspection,) = session.worker.ask(requests.Inspect({out: None}))
        assert (inspection.fingerprint, inspection.stray_at) == (session.fingerprints[out], None)
        LocalMemoryCheck(session).fault(invocation, replace(job, resets=(Reset(out),)), 60)
        assert session.worker.ask(requests.Inspect({out: None}))[0].stray_at is None


def test_it_outlives_a_restart(source, device):
    with checking(problem_of(source, CASES["array"][0]), device) as (session, verdict):
        assert verdict(128) == WRITES
        session.restart()
        assert [verdict(128), verdict(64)] == [WRITES, None]


def test_a_kernel_without_local_memory_costs_no_build(source, runtime, monkeypatch):
    text = CASES["array"][0].replace(" k(", " other(") + kernel("out[g] = in[g];")
    with checking(problem_of(source, text), runtime) as (session, verdict):
        monkeypatch.setattr(session, "build_copy", None)
        assert verdict(128) is None


def test_writes_are_still_seen_where_checked_accesses_do_not_build(source, runtime):
    before = "void put(local float *p, int i) { p[i] = 1; }\n#define PUT put"
    text = kernel(f"local float t[64]; PUT(t, l); {SYNC} out[g] = t[l & 63];", before)
    with checking(problem_of(source, text), runtime) as (_, verdict):
        assert [verdict(64), verdict(128)] == [None, WRITES]


def test_an_array_that_a_macro_declares_cannot_be_told(source, runtime, monkeypatch):
    text = kernel(f"TILE(t); {PAIRS}", "#define TILE(name) local float name[64]")
    with checking(problem_of(source, text), runtime) as (session, verdict):
        for _ in range(2):
            with pytest.raises(CannotTell, match="declared by a macro"):
                verdict(64)
            monkeypatch.setattr(session, "build_copy", None)


OTHER = "kernel void NAME(global float *a) { local float t[4]; t[1] = a[0]; a[1] = get(t, 1); }"
GET = "float get(local float *p, int i) { return p[i]; }"


@pytest.mark.parametrize(
    "before",
    [
        '#include "other.h"\n#include "other.h"',
        f"{GET}\n#define MAKE(NAME) {OTHER.replace('NAME', 'make_##NAME')}\nMAKE(a) MAKE(b)",
        f"{GET}\n{OTHER.replace('NAME', 'n')}",
    ],
    ids=["in a header", "made by a macro", "named like a variable"],
)
def test_the_arrays_of_another_kernel_do_not_matter(source, runtime, before, no_fallback):
    source(f'#ifndef GET\n#define GET\n#include "other.h"\n{GET}\n#endif', file="get.h")
    source(f'#pragma once\n#include "get.h"\n{OTHER}', file="other.h")
    text = kernel(f"{FILL} out[g] = get(t, l);", before)
    with checking(problem_of(source, text), runtime) as (_, verdict):
        assert [verdict(64), verdict(128)] == [None, READS]


def test_a_kernel_in_a_header(source, runtime):
    source(CASES["read"][0], file="k.h")
    with checking(problem_of(source, '#include "k.h"'), runtime) as (_, verdict):
        assert [verdict(64), verdict(128)] == [None, READS]


def test_a_hidden_call_of_another_kernel_cannot_be_told(source, runtime):
    text = kernel(f"{FILL} CALL(out);", f"{GET}\n{OTHER}\n#define CALL NAME")
    with checking(problem_of(source, text), runtime) as (_, verdict), pytest.raises(CannotTell):
        verdict(64)


def test_sub_groups_cannot_be_told(source, runtime):
    if "cl_intel_subgroups" not in runtime.extensions:
        pytest.skip("no sub-groups")
    text = kernel(f"local float t[4]; t[get_sub_group_id()] = 1; {SYNC} out[g] = t[l & 1];")
    with (
        checking(problem_of(source, text), runtime) as (_, verdict),
        pytest.raises(CannotTell, match="sub-groups"),
    ):
        verdict(64)


@pytest.mark.parametrize("name", [name for name, (_, fault) in CASES.items() if not fault])
def test_the_copy_computes_what_the_kernel_does(source, runtime, name):
    """Or it would not make the same accesses."""
    with open_session(problem_of(source, CASES[name][0], 256), runtime) as session:
        invocation = session.invocation(Candidate((128,)))
        job = session.job(invocation)
        job = replace(job, resets=(Reset(out := job.args[1]),))
        LocalMemoryCheck(session).fault(invocation, job, 60)
        of_copy = session.read(out, (0, 1024)).view(np.float32)
        session.worker.ask(requests.Time([job], cold=False))
        assert of_copy.any()
        np.testing.assert_allclose(of_copy, session.read(out, (0, 1024)).view(np.float32), 1e-6)


def test_a_build_that_kills_the_compiler_is_not_tried_again(source, device, monkeypatch):
    def die(*_):
        monkeypatch.undo()
        raise WorkerLost("the worker died")

    with checking(problem_of(source, CASES["array"][0]), device) as (session, verdict):
        monkeypatch.setattr(session, "build_copy", die)
        for _ in range(2):
            with pytest.raises(CannotTell, match="the worker died") as raised:
                verdict(64)
            assert not raised.value.blame_copy


@pytest.mark.parametrize(
    ("harm", "timeout_s", "reason"),
    [
        ("out[(long)n << 38] = 1;", 60, "the worker died"),
        ("while (((volatile global float *)in)[0] == 0);", 0.5, "no answer"),
    ],
)
@pytest.mark.needs("long loops")
def test_a_lost_copy_convicts_no_size(source, cpu, harm, timeout_s, reason):
    text = kernel(f"local float t[64]; {PAIRS} if (n == 32) {harm}")
    with checking(problem_of(source, text), cpu) as (session, verdict):
        assert verdict(64) is None
        with pytest.raises(CannotTell, match=reason) as raised:
            verdict(32, timeout_s=timeout_s)
        assert raised.value.blame_copy
        session.restart()
        assert [verdict(64), verdict(128)] == [None, WRITES]


@pytest.mark.parametrize(("timed_out", "tries"), [(False, 8), (True, 2)])
def test_a_copy_that_is_lost_often_is_given_up(source, device, monkeypatch, timed_out, tries):
    def lose(request, *more, **named):
        if isinstance(request, requests.FindLocalOverrun):
            raise WorkerLost("it is gone", timed_out)
        return ask(request, *more, **named)

    problem = problem_of(source, CASES["array"][0], parameters={"A": [0, 1]})
    with checking(problem, device) as (session, verdict):
        ask, were_lost = session.worker.ask, []
        monkeypatch.setattr(session.worker, "ask", lose)
        for _ in range(tries + 2):
            with pytest.raises(CannotTell) as raised:
                verdict(64, A=0)
            were_lost.append(bool(blame := raised.value.blame_copy))
            if blame:
                blame()
        assert were_lost == [True] * tries + [False] * 2
        monkeypatch.setattr(session.worker, "ask", ask)
        assert verdict(128, A=1) == WRITES


@pytest.mark.parametrize(("crashes", "status"), [("1", "ok"), ("IS_COPY", "refused")])
@pytest.mark.needs("long loops")
def test_a_loss_counts_only_where_the_kernel_runs(source, cpu, tune, monkeypatch, crashes, status):
    monkeypatch.setattr("autotune.checks.local_memory._MOST_LOSSES", 1)
    before = "#ifdef AUTOTUNE_PARAMETER\n#define IS_COPY 1\n#else\n#define IS_COPY 0\n#endif"
    harm = f"if (n == 32 && {crashes}) out[(long)n << 38] = 1;"
    text = kernel(f"local float t[1024]; {PAIRS} {harm}", before)
    with open_session(problem_of(source, text, reference=(16,)), cpu) as session:
        launcher = Launcher(session, Candidate((16,)), None, timeout_s=None, cold=False, seed=0)
        measurer = LiveMeasurer(launcher, None, False, ())
        trials = [measurer.check(Candidate((size,))) for size in (16, 32, 64)]
    assert trials[1].status == ("crashed" if status == "ok" else "refused")
    assert trials[2].status == status
