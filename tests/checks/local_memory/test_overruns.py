"""Which accesses count as overruns."""

from dataclasses import replace

import numpy as np
import pytest

import autotune
from autotune import Problem
from autotune.candidate import Candidate
from autotune.checks.check import Fault
from autotune.checks.local_memory import LocalMemoryCheck
from autotune.worker import pool, requests
from autotune.worker.session import open_session
from tests.checks.local_memory.support import (
    CASES,
    FILL,
    READS,
    SYNC,
    WRITES,
    N,
    buffers,
    checking,
    kernel,
    problem_of,
)


@pytest.mark.parametrize("name", CASES)
def test_verdicts(source, runtime, name, no_fallback):
    text, fault = CASES[name]
    with checking(problem_of(source, text), runtime) as (_, verdict):
        assert [verdict(64), verdict(128), verdict(64)] == [None, fault, None]


@pytest.mark.parametrize("runtime", ["oclgrind"], indirect=True)
def test_oclgrind_agrees(source, runtime, tmp_path, monkeypatch):
    log = tmp_path / "oclgrind.log"
    monkeypatch.setenv("OCLGRIND_LOG", str(log))
    monkeypatch.setenv("OCLGRIND_MAX_ERRORS", "1000000")
    pool.shutdown()  # a worker reads those when it starts
    try:
        for name, (text, _) in CASES.items():
            with checking(problem_of(source, text, 384), runtime) as (session, verdict):
                for size in (32, 64, 96, 128):
                    start = log.stat().st_size if log.exists() else 0
                    ours = verdict(size)
                    assert log.stat().st_size == start, f"the copy of {name} is not clean"
                    job = session.job(session.invocation(Candidate((size,))))
                    session.worker.ask(requests.Time([job], cold=False))
                    with log.open() as lines:
                        lines.seek(start)
                        said = lines.read()
                    theirs = WRITES if "Invalid write" in said else READS if said else None
                    assert ours == theirs, (name, size, said[:300])
    finally:
        pool.shutdown()


@pytest.mark.needs("large groups")
def test_an_index_past_a_row(source, runtime, no_fallback):
    text = f"""#define AT(y, x) tile[y][x]
    float get(local float rows[16][16], int y, int x) {{ return rows[y][x]; }}
    kernel void k(global float *out, int form) {{
        local float tile[16][16]; local int cube[4][16][16];
        int x = get_local_id(0), y = get_local_id(1); float s = 0;
        if (form == 0) tile[y][x] = 1;
        if (form == 1) s = AT(y, x);
        if (form == 2) s = get(tile, y, x);
        if (form == 3) s = tile[y | 1][15 - x];
        if (form == 4) cube[1][y][x] = 1;
        if (form == 5) s = cube[y & 1][x][0];
        if (form == 6) atomic_inc(&cube[0][y][x]);
        {SYNC} out[get_global_id(0)] = s + tile[0][0] + cube[0][0][0]; }}"""
    problem = Problem(source(text), (32, 16), [np.zeros(32, np.float32), np.int32(0)])
    with open_session(problem, runtime) as session:
        check = LocalMemoryCheck(session)
        for form, name in enumerate(["tile"] * 4 + ["cube"] * 3):
            faults = []
            for size in [(16, 16), (32, 1)]:
                invocation = session.invocation(Candidate(size))
                job = session.job(invocation)
                job = replace(job, args=(job.args[0], np.int32(form).tobytes()))
                faults.append(check.fault(invocation, job, 60))
            assert faults == [None, Fault(f"indexes past a row of __local {name}")], form


def test_what_only_looks_like_an_index_past_a_row(source, runtime, no_fallback):
    body = f"""local float t[8][16], c[2][8][16]; local row rows[2]; local float *p[2] = {{t[0], t[1]}};
    int y = l & 3, once = 0; rows[l & 1] = in;
    t[0][l] = AT(FIRST, l) + t[1 - 1][l]; c[l & 1][0][l] = c[0][0][l + 128]; {SYNC}
    local float *end = &t[y][16], *plane_end = c[l & 1][8];
    float s = *(&t[0][0] + l) + (&t[0][0])[l] + (end - &(t[y][16])) + (plane_end - c[0][0]);
    s += rows[l & 1][g] + p[l & 1][l / 2] + vload4(1, &t[y][14]).x + sizeof t[y][99];
    s += (l < 16 ? t[y][l] : 0) + t[once++][y];
    out[g] = s + t[y][once * 15];"""
    before = "typedef global const float *row;\n#define AT(y, x) t[y][x]\n#define FIRST 0"
    with checking(problem_of(source, kernel(body, before)), runtime) as (_, verdict):
        assert verdict(128) is None


STRUCTS = """typedef struct { float v[64], w[128]; float4 q[64]; float m[64][4], *p; } S;
typedef struct { int n; S inner; } Outer;
typedef struct { float v[1]; } Open;"""


@pytest.mark.parametrize(
    "access",
    ["s.v[l] = 1", "x = s.v[i[l]]", "x = s.q[l].x", "x = s.m[l][1]", "x = two[g & 1].inner.v[l]"],
)
def test_an_index_past_a_member(source, runtime, access, no_fallback):
    body = f"local S s; local Outer two[2]; local int i[128]; i[l] = l; float x = 0; {access}; {SYNC} out[g] = x + s.v[0];"
    fault = f"indexes past a member of __local {'two' if 'two' in access else 's'}"
    with checking(problem_of(source, kernel(body, STRUCTS)), runtime) as (_, verdict):
        assert [verdict(64), verdict(128)] == [None, fault]


def test_what_only_looks_like_an_index_past_a_member(source, runtime, no_fallback):
    body = f"""local S s; local struct {{ global const float *p; }} held; local Open *open = (local Open *)s.w;
    held.p = in; s.w[l] = 1; s.m[0][l] = 1; {SYNC} int once = 0;
    float x = (&s.v[64] - s.v) + (s.m[64] - s.m[0]) + sizeof s.v[999] + held.p[g] + open[0].v[l];
    x += (l < 64 ? s.v[l] : 0) + s.v[once++];
    {{ struct {{ float v[128]; }} s; s.v[l] = 1; x += s.v[l]; }}
    out[g] = x + s.v[63 * once];"""
    with checking(problem_of(source, kernel(body, STRUCTS)), runtime) as (_, verdict):
        assert verdict(128) is None


# Right at every size and shape. `l` and `g` count through all dimensions.
ANY_SIZE = {
    "halo": f"""t[l + 3] = in[g]; if (l < 3) {{ t[l] = in[g]; t[l + n + 3] = in[g]; }} {SYNC}
        float s = 0; for (int j = 0; j < 7; j++) s += t[l + j];
        out[g] = s;""",
    "barriers in a loop": f"""t[l] = in[g];
        for (int h = 1; h < n; h *= 2) {{ {SYNC} if (l % (2 * h) == 0 && l + h < n) t[l] += t[l + h]; }}
        if (!l) out[g] = t[0];""",
    "barriers in a helper": "out[g] = mirror(t, l, n, in[g]) + mirror(t + 1, l, n, 2);",
    "early returns": f"""if (get_group_id(0) % 3 == 1) return;
        t[l] = in[g]; {SYNC} if (l & 1) return;
        out[g] = t[n - 1 - l];""",
}  # fmt: skip


def at_any_size(body):
    return f"""float mirror(local float *p, int l, int n, float x) {{
    {SYNC} p[l] = x; {SYNC} return p[n - 1 - l]; }}
kernel void k(global const float *in, global float *out) {{
    local float t[8200];
    int l = get_local_id(1) * get_local_size(0) + get_local_id(0);
    int n = get_local_size(0) * get_local_size(1);
    int g = get_global_id(1) * get_global_size(0) + get_global_id(0);
    {body}
}}"""


@pytest.mark.parametrize("runtime", ["main", "intel"], indirect=True)
@pytest.mark.parametrize("name", ANY_SIZE)
def test_tiny_groups_of_a_large_launch(source, runtime, name):
    """So many are idle that a record for each would lie far outside the buffer."""
    problem = Problem(source(at_any_size(ANY_SIZE[name])), (2100, 1050), buffers(2100 * 1050))
    with checking(problem, runtime) as (_, verdict):
        for size in [(1, 1), (2, 1), (3, 1), (5, 1), (7, 1), (1, 3), (3, 5)]:
            assert verdict(*size) is None


SOME = f"if (l < 16) t[l] = in[g] + 1; {SYNC}"
USE = "if (l < 16 && t[l]) out[g] += t[l];"
LEAVE = "if (get_group_id(0) == 1) return;"

# Right at every size, but only if each work-item takes its own branch.
DIVERGENT = {
    "at the end": f"{SOME} {USE}",
    "histogram": f"{SOME} atomic_inc(t + (g & 15)); {SYNC} {USE}",
    "returns": f"{SOME} if (l >= 16) return; if (t[l] & 2) return; {USE}",
    "after a group's return": f"{LEAVE} {SOME} if (l >= 16) return; if (t[l] & 2) return; {USE}",
    "under a group's condition": f"if (get_group_id(0) & 1) {{ {SOME} {USE} }}",
    "tree": f"{SOME} for (int h = 8; h; h /= 2) {{ if (l < h && t[l + h]) t[l] += t[l + h]; {SYNC} }} {USE}",
    "in a loop that may not run": f"{SOME} for (int i = 0; i < get_group_id(0); i++) {{ {USE} {SYNC} }} {USE}",
    "in a loop with a break": f"{SOME} for (int i = 0;; i++) {{ {USE} {SYNC} if (i == get_group_id(0)) break; }} {USE}",
    "in an inline helper": f"{SOME} use(t, l, g, out);",
}  # fmt: skip


@pytest.mark.parametrize("runtime", ["main", "intel"], indirect=True)
@pytest.mark.parametrize("name", DIVERGENT)
def test_branches_that_diverge_around_barriers(source, runtime, name, no_fallback):
    if "group's" in name and runtime.driver_version.startswith("7."):
        pytest.skip("PoCL 7.1 miscompiles the copy, and so rejects a right size")
    before = f"inline void use(local int *t, int l, int g, global float *out) {{ {SYNC} {USE} }}"
    text = kernel(f"local int t[16]; {DIVERGENT[name]}", before)
    with checking(problem_of(source, text), runtime) as (_, verdict):
        assert [verdict(16), verdict(64), verdict(256)] == [None] * 3


def test_an_overrun_in_a_branch_that_the_first_work_item_skips(source, runtime, no_fallback):
    text = kernel(f"{FILL} if (l >= 32 && t[l]) out[g] = t[l];")
    with checking(problem_of(source, text), runtime) as (_, verdict):
        assert [verdict(64), verdict(128)] == [None, READS]


@pytest.mark.parametrize(
    "access", ["t[16 * l + j] = j", "put(t, 16 * l + j)", "put(t, -16 * l - j)"]
)
def test_the_largest_group_overruns_far_without_harm(source, runtime, access):
    source("void put(local float *p, int i) { p[i] = 0; }", file="put.h")
    body = f"local float t[64], u[8]; u[l & 7] = 0; for (int j = 0; j < 16; j++) {access}; {SYNC} out[g] = t[l & 63] + u[n & 7];"
    size = runtime.max_work_group_size
    problem = problem_of(source, kernel(body, '#include "put.h"'), 4 * size)
    with checking(problem, runtime) as (_, verdict):
        assert verdict(size) == WRITES


def test_three_dimensions_an_offset_an_image_and_a_struct(source, runtime):
    text = """typedef struct { int a; float b; } pair;
    kernel void k(read_only image2d_t image, sampler_t sampler, constant float *c, pair p, global float *out) {
        local float t[4][4][4];
        t[get_local_id(2)][get_local_id(1)][get_local_id(0)] = read_imagef(image, sampler, (int2)(0)).x;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0) - 5] = t[0][0][p.a] + c[0]; }"""
    pair = np.array((1, 2), [("a", "i4"), ("b", "f4")])[()]
    image, (values, out) = autotune.Image(np.ones((4, 4, 4), np.float32)), buffers(16)
    args = [image, autotune.Sampler(), values, pair, out]
    problem = Problem(source(text), (16, 16, 16), args, global_offset=(5, 6, 7))
    with checking(problem, runtime) as (_, verdict):
        assert [verdict(4, 4, 4), verdict(2, 2, 8), verdict(1, 1, 1)] == [None, WRITES, None]


def test_no_arguments_a_required_size_and_an_array_optimised_away(source, runtime):
    if "NVIDIA" in runtime.platform.name:
        pytest.skip("its compiler cannot build this kernel")
    text = """__attribute__((reqd_work_group_size(64, 1, 1)))
    kernel void k(void) { local float t[5000]; t[STEP * get_local_id(0)] = 1; }"""
    problem = Problem(source(text), N, parameters={"STEP": [79, 80]})
    with checking(problem, runtime) as (_, verdict):
        assert verdict(64, STEP=79) is None
        assert verdict(64, STEP=80) == "writes outside __local t, which has 20000 bytes"


def test_the_default_launch_is_checked_at_the_drivers_size(source, runtime):
    with checking(problem_of(source, CASES["array"][0], 1 << 14), runtime) as (session, verdict):
        by_default = verdict()
        session.restart()
        session.build((), probed=True)
        job = session.job(session.invocation(Candidate((1,))))
        (size,) = session.worker.ask(requests.FindDriverChoice(job))
        assert by_default == verdict(size)


def test_groups_that_wait_for_earlier_ones_do_not_hang(source, cpu):
    text = """kernel void k(volatile global int *done) { local int t[64]; int group = get_group_id(0);
        t[get_local_id(0)] = 1; barrier(CLK_LOCAL_MEM_FENCE);
        if (!get_local_id(0)) { while (group && !done[group - 1]); done[group] = t[group & 1]; } }"""
    with checking(Problem(source(text), N, [np.zeros(N, np.int32)]), cpu) as (_, verdict):
        assert verdict(2) is None
