import re

import numpy as np
import pyopencl as cl
import pytest

import autotune
from autotune.capturing.python import recorder
from tests.capturing.support import buffer, first_of

ADD = "__kernel void add(__global int *a, __global int *b, int n) { a[get_global_id(0)] += b[0] * 0 + n; }"


def test_every_way_of_launching_is_seen_with_the_data_from_just_before(runtime):
    context = cl.Context([runtime])
    queue, program = cl.CommandQueue(context), cl.Program(context, ADD).build()
    data, kernel, typed = buffer(queue), cl.Kernel(program, "add"), cl.Kernel(program, "add")
    typed.set_scalar_arg_dtypes([None, None, np.int32])
    with autotune.capture() as launches:
        kernel(queue, (24,), None, data, data, np.int32(1))
        program.add(queue, (24,), None, data, data, np.int32(10))
        typed(queue, (12,), (4,), data, data, 100)
        kernel.set_args(data, data, np.int32(5))
        kernel.set_arg(2, np.int32(1000))
        cl.enqueue_nd_range_kernel(queue, kernel, (2,), (3,), g_times_l=True)
    assert first_of(queue, data) == 1111
    seen = [
        (p.global_size, p.reference, p.args[0].view("i4")[0], p.args[0] is p.args[1])
        for p in launches
    ]
    assert seen == [((24,), None, 0, True), ((12,), (4,), 11, True), ((6,), (3,), 111, True)]
    assert [record.launches for record in launches.records] == [2, 1, 1]
    assert not autotune.tune(launches[1], budget=0.1).rejected
    assert (
        cl.enqueue_nd_range_kernel is cl._cl.enqueue_nd_range_kernel
        and not recorder._ARGUMENTS.of(kernel)
    )


def test_a_launch_behind_a_user_event_does_not_block(queue):
    kernel, data, gate = (
        cl.Program(queue.context, ADD).build().add,
        buffer(queue),
        cl.UserEvent(queue.context),
    )
    with autotune.capture() as launches:
        kernel(queue, (24,), None, data, data, np.int32(1), wait_for=[gate])
        gate.set_status(cl.command_execution_status.COMPLETE)
    assert not launches[0].args[0].any() and first_of(queue, data) == 1


@pytest.mark.needs("SVM")
def test_what_cannot_be_captured_runs_untouched_and_is_listed(queue, cpu):
    program, data = cl.Program(queue.context, ADD).build(), buffer(queue)
    from_binary = cl.Program(queue.context, [queue.device], program.binaries).build()
    binary = from_binary.add
    kernel, shared = program.add, cl.SVM(cl.csvm_empty(queue.context, 24, np.int32))
    with autotune.capture(max_bytes=100, max_launches=4) as launches:
        binary(queue, (1,), None, data, data, np.int32(1))
        kernel(queue, (2,), None, data, shared, np.int32(1))
        for size in range(3, 8):
            kernel(queue, (size,), None, data, data, np.int32(1))
    assert first_of(queue, data) == 7 and len(launches) == 1
    reasons = " ".join(f"{record.launches}:{record.reason}" for record in launches.skipped)
    assert re.fullmatch("1:.*binary.*1:.*SVM.*1:.*memory cap.*3:past the limit of 4 .*", reasons)


def test_no_larger_group_is_tried_on_a_programs_local_memory(queue):
    text = """__kernel void keep(__global int *out, __local int *own) {
        own[get_local_id(0)] = 7; out[get_global_id(0)] = own[get_local_id(0)]; }"""
    kernel = cl.Program(queue.context, text).build().keep
    with autotune.capture() as launches:
        kernel(queue, (24,), (4,), buffer(queue), cl.LocalMemory(16))
    assert autotune.tune(launches[0], exhaustive=True).legal == 4
