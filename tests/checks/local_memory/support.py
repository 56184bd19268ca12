"""Kernels that overrun their local memory, and a way to ask the check about them."""

import contextlib
from dataclasses import replace

import numpy as np
import pyopencl as cl

from autotune import Problem
from autotune.candidate import Candidate
from autotune.checks.local_memory import LocalMemoryCheck
from autotune.worker.session import open_session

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
