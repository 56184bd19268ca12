import numpy as np
import pyopencl as cl
import pytest

from autotune import Problem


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
