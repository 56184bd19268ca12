import numpy as np
import pyopencl as cl
import pytest

import autotune
from autotune.capturing.python.applier import applying
from tests.support import build, entry, put

TELL = "__kernel void tell(__global int *out) { out[0] = get_local_size(0); }"


def buffer(queue, count=24):
    return cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(count, np.int32))


def first_of(queue, memory):
    cl.enqueue_copy(queue, host := np.empty(1, np.int32), memory)
    return host[0]


@pytest.mark.parametrize(
    ("passed", "follows_size", "used"), [(None, False, 3), ((4,), False, 4), (None, True, None)]
)
def test_only_launches_that_pass_none_are_changed(queue, passed, follows_size, used):
    kernel, data = cl.Program(queue.context, TELL).build().tell, buffer(queue)
    kernel(queue, (24,), None, data)
    default = first_of(queue, data)
    put(
        build(queue.device, TELL, "tell"),
        queue.device,
        entry((24,), "3:1.00", follows_size=follows_size),
    )
    with applying():
        for _ in range(2):
            kernel(queue, (24,), passed, data)
            assert first_of(queue, data) == (used or default)


def test_a_kernel_that_sees_its_groups_is_changed_only_where_it_was_tuned(queue):
    kernel, data = cl.Program(queue.context, TELL).build().tell, buffer(queue)
    put(kernel, queue.device, entry((21,), "3:1.00", uses_groups=True))
    with applying():
        kernel(queue, (48,), None, data)
    assert autotune.best_local_size(kernel, 48) == (3,) != (first_of(queue, data),)


def test_a_kernel_that_went_wrong_at_any_size_runs_as_written(queue):
    kernel, data = cl.Program(queue.context, TELL).build().tell, buffer(queue)
    put(kernel, queue.device, entry((24,), "3:1.00", wrong="2"))
    with applying():
        kernel(queue, (24,), None, data)
    assert autotune.best_local_size(kernel, 24) == (3,) != (first_of(queue, data),)
