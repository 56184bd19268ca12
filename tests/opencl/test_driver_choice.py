import numpy as np
import pyopencl as cl
import pytest

from autotune import Problem
from autotune.kernel.code import Code
from autotune.opencl.devices import portable
from autotune.worker import requests
from autotune.worker.workspace import Job, Workspace


@pytest.mark.parametrize("style", ["plain", "macro", "called"])
def test_the_drivers_choice_is_the_one_this_kernel_gets(source, tune, runtime, style):
    body = "(__global int *out) { if (get_global_id(0) == 0) out[0] = get_local_size(0); atomic_inc(out + 1); }"
    text = {
        "plain": f"__kernel void tell{body}",
        "macro": f"#define MAKE(name) __kernel void name{body}\nMAKE(tell)",
        "called": f"kernel void tell(__global int *);\nkernel void tell{body}\nkernel void other(global int *o) {{ tell(o); }}",
    }[style]
    context, seen = cl.Context([runtime]), np.zeros(2, np.int32)
    queue, buffer = (
        cl.CommandQueue(context),
        cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=seen),
    )
    cl.Program(context, text).build().tell(queue, (6000,), None, buffer)
    cl.enqueue_copy(queue, seen, buffer)
    problem = Problem(
        source(text, "tell"),
        6000,
        [np.zeros(2, np.int32)],
        observe=lambda a: a[0][1],
        local_sizes=[10],
    )
    assert tune(problem, device=runtime).driver_choice == (seen[0],)


TELL = """kernel void tell(global int *out) {
    %s
    if (get_global_id(0) + get_global_id(1) + get_global_id(2) == 0)
        out[0] = get_local_size(0), out[1] = get_local_size(1), out[2] = get_local_size(2);
}"""
BODIES = {
    "light": "",
    "heavy": """float v[96]; for (int i = 0; i < 96; i++) v[i] = out[3] + i;
        for (int n = 0; n < out[3]; n++) { _Pragma("unroll") for (int i = 0; i < 96; i++) v[i] *= v[95 - i] + n; }
        _Pragma("unroll") for (int i = 0; i < 96; i++) if (v[i] < 0) out[3] = 1;""",
    "barrier": "barrier(CLK_GLOBAL_MEM_FENCE);",
    "local": """local int t[6000]; t[get_local_id(0)] = 1; barrier(CLK_LOCAL_MEM_FENCE);
        if (out[3]) out[3] = t[out[3]];""",
}


@pytest.mark.parametrize("body", BODIES)
def test_it_is_right_at_any_global_size_whatever_the_body(device, queue, body):
    """On some drivers a probe without the body stands in."""
    code, workspace = Code(TELL % BODIES[body], "tell"), Workspace(channel=None)
    requests.Connect(portable(device)).serve(workspace)
    requests.Build((), code, probed=True).serve(workspace)
    kernel, seen = cl.Program(queue.context, code.text).build().tell, np.zeros(4, np.int32)
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=seen)
    random = np.random.default_rng(0)
    count = 3 if device.type & cl.device_type.CPU else 100
    drawn = [
        tuple(random.integers(1, most, axes).tolist())
        for axes, most in ((1, 100_000), (2, 1100), (3, 100))
        for _ in range(count)
    ]
    for whole in [(1021, 5), (4096,), *drawn]:
        kernel(queue, whole, None, buffer)
        cl.enqueue_copy(queue, seen, buffer)
        choice = requests.FindDriverChoice(Job((), whole, None, None, (None,))).serve(workspace)
        assert choice == tuple(seen[: len(whole)]), whole
