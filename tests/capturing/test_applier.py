import numpy as np
import pyopencl as cl
import pytest

import autotune
from autotune.cache.entry import arguments_digest
from autotune.capturing.python import hooks
from autotune.capturing.python.applier import applying
from tests.capturing.support import buffer, first_of
from tests.support import aware, build, entry, put

TELL = "__kernel void tell(__global int *out) { out[0] = get_local_size(0); }"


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
        entry(
            (24,),
            "3:1.00",
            follows_size=follows_size,
            kind="group-aware" if follows_size else "blind",
        ),
    )
    with applying():
        for _ in range(2):
            kernel(queue, (24,), passed, data)
            assert first_of(queue, data) == (used or default)


def test_a_group_aware_kernel_is_changed_only_for_the_arguments_that_were_checked(queue):
    text = "kernel void tell(global int *out, int n, local int *t) { out[0] = get_local_size(0); }"
    kernel, data = cl.Program(queue.context, text).build().tell, buffer(queue)
    checked = arguments_digest((24,), None, [None, np.int32(5).tobytes(), 64])
    put(kernel, queue.device, aware((24,), "3:1.00", arguments=checked))

    def is_changed(whole=24, n=5, local_bytes=64, offset=None):
        args = data, np.int32(n), cl.LocalMemory(local_bytes)
        kernel(queue, (whole,), None, *args, global_offset=offset)
        return first_of(queue, data) == 3

    with applying():
        assert is_changed() and is_changed(offset=(0,))
        assert not (is_changed(whole=48) or is_changed(n=6) or is_changed(local_bytes=8))
        assert not is_changed(offset=(1,)) and is_changed()


def test_what_a_capture_stores_is_applied_to_the_same_launch(queue, monkeypatch):
    text = """kernel void add(global int *out, int n, local int *t) {
        t[get_local_id(0)] = n; out[get_global_id(0)] += t[get_local_id(0)]; }"""
    kernel = cl.Program(queue.context, text).build().add
    kernel.set_scalar_arg_dtypes([None, np.int32, None])
    args, sizes = (buffer(queue), 5, cl.LocalMemory(96)), []
    with autotune.capture() as launches:
        kernel(queue, (24,), None, *args)
    winner = autotune.tune(launches[0]).local_size
    with hooks.around_launches(lambda real: lambda *a: sizes.append(a[3]) or real(*a)), applying():
        kernel(queue, (24,), None, *args)
    assert sizes == [winner]


@pytest.mark.parametrize(
    "doubt", [{"comparison": "observed"}, {"default_us": 0.0}, {"follows_size": True}]
)
def test_sizes_that_were_not_compared_whole_with_the_default_are_not_applied(queue, doubt):
    kernel, data = cl.Program(queue.context, TELL).build().tell, buffer(queue)
    checked = arguments_digest((24,), None, [None])
    put(kernel, queue.device, aware((24,), "3:1.00", arguments=checked, **doubt))
    with applying():
        kernel(queue, (24,), None, data)
    assert first_of(queue, data) != 3


def test_a_kernel_that_went_wrong_at_any_size_runs_as_written(queue):
    kernel, data = cl.Program(queue.context, TELL).build().tell, buffer(queue)
    put(
        kernel,
        queue.device,
        aware((24,), "3:1.00", arguments=arguments_digest((24,), None, [None])),
        aware((48,), "3:1.00", wrong="2"),
    )
    with applying():
        kernel(queue, (24,), None, data)
    assert autotune.best_local_size(kernel, 24) == (3,) != (first_of(queue, data),)
