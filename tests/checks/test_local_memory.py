import contextlib
from dataclasses import replace

import numpy as np
import pyopencl as cl
import pytest

import autotune
from autotune import Problem
from autotune.candidate import Candidate
from autotune.checks.check import Fault
from autotune.checks.local_memory import CannotTell, LocalMemoryCheck
from autotune.kernel.local_memory.guarded import guarded_copy
from autotune.measure.launcher import Launcher
from autotune.measure.live import LiveMeasurer
from autotune.worker import pool, requests
from autotune.worker.client import WorkerLost
from autotune.worker.session import open_session
from autotune.worker.workspace import Reset

N = 1024
SYNC = "barrier(CLK_LOCAL_MEM_FENCE);"
WRITES = "writes outside __local t, which has 256 bytes"
READS = "reads outside __local t, which has 256 bytes"


def kernel(body, before="", more=""):
    return f"""{before}
kernel void k(global const float *in, global float *out{more}) {{
    int l = get_local_id(0), n = get_local_size(0), g = get_global_id(0);
    {body}
}}"""


def buffers(n=N):
    return [np.arange(n, dtype=np.float32), np.zeros(n, np.float32)]


def problem_of(source, text, n=N, **more):
    extra = [cl.LocalMemory(256)] * ("*out, " in text)
    return Problem(source(text, "k"), n, [*buffers(n), *extra], **more)


@contextlib.contextmanager
def checking(problem, device):
    """Gives the session, and a function from a local size to the fault's reason."""
    with open_session(problem, device) as session:
        check = LocalMemoryCheck(session)

        def verdict(*size, timeout_s=60, **parameters):
            invocation = session.invocation(Candidate(size or (1,), parameters))
            invocation = replace(invocation, local_size=size or None)
            fault = check.fault(invocation, session.job(invocation), timeout_s)
            assert not (fault and fault.overran)
            return fault and fault.reason

        yield session, verdict


PAIRS = f"t[l] = in[g]; {SYNC} out[g] = t[l ^ 1];"
FILL = f"local float t[64]; if (l < 64) t[l] = in[g]; {SYNC}"
ARGUMENT = ", local float *t"

# Each is right in groups of 64, and has this fault in groups of 128.
CASES = {
    "array": (kernel(f"local float t[64]; {PAIRS}"), WRITES),
    "argument": (kernel(PAIRS, more=", local float *const restrict t"), WRITES),
    "second of several": (
        kernel(f"__local float u[4][32], t[64], *p = u[0]; local int m; m = 1; p[l & 31] = m; {PAIRS} out[g] += u[0][1];"),
        WRITES,
    ),
    "spelled by macros": (
        kernel(
            f"LOCAL_MEM float t[SIZE]; AT(l) = in[g]; {SYNC} out[g] = AT(l ^ 1);",
            "#define SPACE __local\n#define LOCAL_MEM \\\n SPACE\n#define SIZE 64\n#define AT(i) t[i]",
        ),
        WRITES,
    ),
    "under #if, volatile and aligned": (
        kernel(f"""
#if 0
    local float t[4096];
    if (n) {{
#else
    volatile local float t[64] __attribute__((aligned(16)));
    if (n > 0) {{
#endif
    {PAIRS} }}"""),
        WRITES,
    ),
    "before the start": (
        kernel(f"local float t[64]; t[63 - l] = in[g]; {SYNC} out[g] = t[l & 63];"),
        WRITES,
    ),
    "one far write": (kernel(f"{FILL} if (l == 99) t[1 << 28] = 0; out[g] = t[l & 63];"), WRITES),
    "one byte through a cast": (
        kernel(f"{FILL} if (l == 64) ((local char *)t)[4 * l] = 0; out[g] = t[l & 63];"),
        WRITES,
    ),
    "last group only": (
        kernel(f"{FILL} if (g == get_global_size(0) - 1) t[l] = 0; out[g] = t[l & 31];"),
        WRITES,
    ),
    "rows": (
        kernel(
            f"local tile t; t[l / 8][l % 8] = in[g]; {SYNC} local float *end = t[8]; out[g] = t[7][l % 8] + (end - t[0]);",
            "typedef float tile[8][8];",
        ),
        WRITES,
    ),
    "structs": (
        kernel(f"local struct {{ short a, t; }} t[64]; t[l].t = l; {SYNC} out[g] = t[l ^ 1].t;"),
        WRITES,
    ),
    "vstore": (
        kernel(f"local float t[64]; if (l < n / 4) vstore4((float4)(in[g]), l, t); {SYNC} out[g] = t[l & 63];"),
        WRITES,
    ),
    "atomics": (
        kernel(f"local int t[64]; t[l & 63] = 0; {SYNC} atomic_inc(&t[l]); atomic_add(t + l, 2); {SYNC} out[g] = t[l & 63];"),
        WRITES,
    ),
    "asynchronous copies": (
        kernel("""local float t[64];
    event_t e = async_work_group_copy(t, in + g - l, n, 0); wait_group_events(1, &e);
    e = async_work_group_strided_copy(out + g - l, t, 32, 2, 0); wait_group_events(1, &e);"""),
        WRITES,
    ),
    "beside other kernels": (
        kernel(
            f"local float t[64]; {PAIRS}",
            "kernel void other(global int *a) { local int t[4]; t[a[0]] = 1; a[1] = t[a[2]]; }",
        ),
        WRITES,
    ),
    "made by a macro": (
        f"""#define MAKE(name) kernel void name(global const float *in, global float *out{ARGUMENT}) \\
    {{ int l = get_local_id(0), g = get_global_id(0); {PAIRS} }}\nMAKE(k)""",
        WRITES,
    ),
    "read": (kernel(f"{FILL} out[g] = t[l];"), READS),
    "read of a 2-D array": (
        kernel(f"local float t[8][8]; t[l / 8 % 8][l % 8] = l; {SYNC} out[g] = t[l % 8][l / 8];"),
        READS,
    ),
    "read by a helper": (
        kernel(
            f"{FILL} out[g] = get(t + 1, l - 1);",
            "float get(local const float *p, int i);\nfloat get(local const float *p, int i) { return p[i]; }",
        ),
        READS,
    ),
    "read by a macro": (kernel(f"{FILL} out[g] = AT(l);", "#define AT(i) t[i]"), READS),
    "read by a star": (kernel(f"{FILL} out[g] = 2 * *(t + l);"), READS),
    "read by vload": (kernel(f"{FILL} out[g] = dot(vload4(l / 4, t), 1.0f);"), READS),
    "addresses and sizes": (
        kernel(
            f"""{FILL} float s = sizeof t[999];
    for (local float *p = t; p != &t[64]; p++) s += *p;
    out[g] = s + (&(t[64]) - END(t[64])) + (l < 64 ? t[l] : 0) + (l < 64 && t[l] > 0);
    out[g] += t[sizeof t / sizeof *t - 1] + t[sizeof t == 256 ? 0 : 999] + (t - g)[g];""",
            "#define END(x) &x",
        ),
        None,
    ),
    "shadowed names": (
        kernel(f"""{FILL} local int x; if (!l) x = 1; {SYNC} float4 v = x;
    {{ float t[128]; t[l] = 1; v.x += t[l]; }}
    {{ global const float *t = in; v.x += t[g]; }}
    for (int t = 0, x = 2; t < 2; t++) v.x += t * x;
    out[g] = v.x + t[63 * x];"""),
        None,
    ),
    "swapped pointers and an early return": (
        kernel(
            f"""local float u[128]; local float *a = t, *b = u;
    if (get_group_id(0) == 1) return;
    if (l < 64) a[l] = in[g];
    t = b; b = a; t[l] = 1; {SYNC} out[g] = t[l ^ 1] + b[l & 63];""",
            more=ARGUMENT,
        ),
        None,
    ),
    "tree": (
        kernel(f"""local float4 t[128]; t[l] = in[g];
    for (int h = n / 2; h; h /= 2) {{ {SYNC} if (l < h) t[l] += t[l + h]; }}
    if (!l) out[g] = t[0].x;"""),
        None,
    ),
    "indexes held in local memory": (
        kernel(
            f"""local int t[128]; local row rows[128]; t[l] = g; rows[l] = in; {SYNC}
    out[g] = in[t[l ^ 1]] + rows[l ^ 1][g] + *(t[l ^ 1] + in);""",
            "typedef global const float *row;",
        ),
        None,
    ),
}  # fmt: skip


@pytest.fixture
def no_fallback(monkeypatch):
    """Falling back on the guards alone would hide a mistake in the rewriting."""

    def always_checked(code, signature, check_accesses):
        return guarded_copy(code, signature, check_accesses=True)

    monkeypatch.setattr("autotune.kernel.local_memory.guarded.guarded_copy", always_checked)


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
