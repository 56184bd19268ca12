"""What the layer records and copies."""

import os
import resource
import shutil
import socket
import types

import numpy as np
import pytest

import autotune
from autotune.capturing.layer import server
from autotune.capturing.layer.applier import Applier
from autotune.capturing.record import NEVER_STARTED, Selection
from tests.capturing.support import App

ADD = "kernel void add(global float *y, float n) { y[get_global_id(0)] += n; }"
SPIN = """kernel void spin(global float *y) {
    float v = get_global_id(0);
    for (int k = 0; k < 3000; k++) v = sin(v) + 1;
    y[get_global_id(0)] = v; }"""


def first_values(record):
    return [float(args[0].view("f4")[0]) for args in record.inputs]


def test_both_ways_of_capturing_give_the_same_record(captured, queue, device):
    text = """kernel void mix(read_only image2d_t picture, sampler_t sampler, global float *a,
        global float *same, local float *room, float n) { a[get_global_id(0) - 2] = n + SHIFT; }"""
    launch = f"""
        form = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNORM_INT8)
        pixels = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
        picture = cl.create_image(context, cl.mem_flags.COPY_HOST_PTR, form, (3, 2), hostbuf=pixels)
        sampler = cl.Sampler(context, True, cl.addressing_mode.REPEAT, cl.filter_mode.LINEAR)
        mix, a = build({text!r}, "-DSHIFT=2", "-cl-mad-enable"), floats(24)
        mix(queue, (24,), (4,), picture, sampler, a, a, cl.LocalMemory(12), np.float32(5), global_offset=(2,))"""
    (theirs,) = captured(launch)
    with autotune.capture() as launches:
        exec(App.text(launch, "context = given.context"), {"given": queue})
    (ours,) = launches.records

    def plain(record):
        picture, sampler, a, same, room, n = record.inputs[0]
        fields = vars(record) | dict.fromkeys(
            ["device_us", "first_us", "driver_settings", "subject", "inputs"]
        )
        subject = record.subject.identity, record.subject.device.name, record.subject.limits
        image = picture.pixels.tolist(), picture.channel_order, picture.channel_type
        return (
            fields,
            subject,
            image,
            sampler,
            a.tolist(),
            a is same,
            room.size,
            bytes(memoryview(n)),
        )

    assert plain(theirs) == plain(ours)


def test_the_first_launch_and_a_late_one_are_copied_as_they_were_before(captured):
    (record,) = captured(f"""
        add, y = build({ADD!r}), zeros(8)
        for _ in range(40): add(queue, (8,), None, y, np.float32(1))""")
    assert record.launches == 40 and record.device_us > 0 and {0, 31} <= {*first_values(record)}


@pytest.mark.needs("a timer")
def test_a_turn_that_does_far_more_work_is_the_one_to_tune(captured):
    text = (
        "kernel void work(global float *y, int n) { for (int k = 0; k < n; k++) y[0] = sin(y[0]); }"
    )
    (record,) = captured(f"""
        work, y = build({text!r}), floats(1)
        for turn in range(1, 40): work(queue, (1,), None, y, np.int32(10**6 if 3 <= turn <= 7 else 1)).wait()""")
    assert record.inputs[0][1] == np.int32(10**6).tobytes() and len(record.inputs) == 3


def test_a_launch_is_timed_although_the_program_drops_its_event(app, runtime):
    program = app(f"for _ in range(3): build({SPIN!r})(queue, (64,), None, zeros(64))")
    assert program.run(env={"PYOPENCL_CTX": runtime.platform.name[:8]}).summary["device_us"] > 0


def test_a_scalar_that_equals_a_dead_handle_is_a_scalar(captured):
    text = "kernel void put(global ulong *y, ulong n) { y[0] = n; }"
    (record,) = captured(f"""
        put, y = build({text!r}), zeros(2)
        put(queue, (1,), None, y, np.uint64(zeros(2).int_ptr))""")
    assert isinstance(record.inputs[0][1], bytes)


def test_copies_that_wait_in_a_queue_count_towards_the_cap(captured):
    records = captured(
        f"""
        add, y, gate = build({ADD!r}), zeros(4096), cl.UserEvent(context)
        nameless = lambda: open("/proc/self/maps").read().count("/#")
        before = nameless()
        for turn in range(9): add(queue, (2**turn,), None, y, np.float32(1), wait_for=[gate])
        assert nameless() - before <= 2
        gate.set_status(0)""",
        max_bytes=2 * (4096 + 16384),
    )
    assert sum(bool(record.inputs) for record in records) == 2


def test_a_copy_waits_for_what_its_launch_waits_for(captured):
    (record,) = captured(f"""
        unordered = cl.CommandQueue(context, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
        add, y, gate = build({ADD!r}), zeros(8), cl.UserEvent(context)
        filled = cl.enqueue_fill_buffer(unordered, y, np.float32(7), 0, 32, wait_for=[gate])
        add(unordered, (8,), None, y, np.float32(1), wait_for=[filled])
        time.sleep(0.1)
        gate.set_status(0)
        unordered.finish()""")
    assert first_values(record) == [7]


def test_a_program_that_ends_abruptly_keeps_its_finished_copies(captured):
    done, gated = captured(f"""
        add, y = build({ADD!r}), zeros(8)
        add(queue, (8,), None, y, np.float32(1)).wait()
        add(queue, (4,), None, y, np.float32(1), wait_for=[gate := cl.UserEvent(context)])
        os._exit(0)""")
    assert first_values(done) == [0] and (gated.inputs, gated.reason) == ([], NEVER_STARTED)


@pytest.mark.needs("SVM")
def test_what_cannot_be_copied_has_its_reason(captured, cpu):
    both = "kernel void both(global float *a, global float *b) { a[0] = b[0]; }"
    line = "kernel void line(read_only image1d_t a, global float *b) { b[0] = 1; }"
    records = captured(f"""
        both, whole = build({both!r}), zeros(1024)
        both(queue, (1,), None, whole, whole.get_sub_region(1024, 1024))
        both(queue, (2,), None, whole, shared := cl.SVM(cl.csvm_empty(context, 8, np.float32)))
        form = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
        description = cl.ImageDescriptor()
        description.image_type, description.shape = cl.mem_object_type.IMAGE1D, (4,)
        image = cl.Image(context, cl.mem_flags.READ_ONLY, form, desc=description, _through_create_image=True)
        build({line!r})(queue, (1,), None, image, whole)
        queue.finish()""")
    for record, word in zip(records, ["overlap", "SVM", "2-D and 3-D"], strict=True):
        assert word in record.reason and not record.inputs


@pytest.mark.parametrize("limit", [{"max_launches": 2}, {"max_bytes": 2 * (4096 + 16384)}])
@pytest.mark.parametrize("place", [0, 3, 6])
@pytest.mark.needs("a timer")
def test_at_a_limit_the_heavy_launch_keeps_its_copy(captured, limit, place):
    records = captured(
        f"""
        add, spin, y = build({ADD!r}), build({SPIN!r}), zeros(4096)
        for turn in range(7):
            spin(queue, (4096,), None, y) if turn == {place} else add(queue, (turn + 1,), None, y, np.float32(1))
            queue.finish(), time.sleep(0.03)""",
        **limit,
    )
    copied = [record.kernel for record in records if record.inputs]
    assert len(copied) == 2 and "spin" in copied
    assert all(record.inputs or "--max-" in record.reason for record in records)


def test_of_a_kernels_many_sizes_few_are_copied_and_a_large_one_among_them(captured):
    records = captured(f"""
        add, y = build({ADD!r}), zeros(4096)
        for whole in range(16, 4097, 16): add(queue, (whole,), (1,), y, np.float32(1))""")
    copied = [record.global_size[0] for record in records if record.inputs]
    assert len(records) == 256 and len(copied) == 8 and max(copied) > 2048


def test_copies_leave_half_of_the_free_disk(captured, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: types.SimpleNamespace(free=30_000))
    (record,) = captured(f"build({ADD!r})(queue, (8,), None, zeros(4096), np.float32(1))")
    assert "half of the free disk" in record.reason


def test_a_disk_with_no_room_leaves_the_program_unharmed(app):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8 << 20, 8 << 20))

    program = app(f"""
        build({ADD!r})(queue, (8,), None, y := zeros(4 << 20), np.float32(1))
        cl.enqueue_copy(queue, got := np.empty(9, np.float32), y)
        print(got.sum())""")
    done = program.tune(preexec_fn=no_room)
    assert done.stdout == "8.0\n" and "no room for a copy" in done.notes["add"]


def test_copies_are_private_and_have_no_name(app, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    program = app(f"""
        build({ADD!r})(queue, (8,), None, y := zeros(8), np.float32(1)).wait()
        files = [f"/proc/{{os.getppid()}}/fd/{{name}}" for name in os.listdir(f"/proc/{{os.getppid()}}/fd")]
        ours = [f for f in files if any(part in os.path.realpath(f) for part in ("scratch", "memfd:autotune"))]
        print({{oct(os.stat(file).st_mode & 0o777) for file in ours}}, len(ours) > 1, os.listdir("scratch"))""")
    assert program.tune(env={"TMPDIR": str(scratch)}).stdout == "{'0o600'} True []\n"
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("is_ours", [True, False])
def test_only_this_user_gets_an_answer(monkeypatch, is_ours):
    user = os.geteuid() + (not is_ours)
    monkeypatch.setattr(os, "geteuid", lambda: user)
    listening = server.Server(Applier())
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(f"\0{listening.address}")
        try:
            client.sendall(np.uint64(server.Topic.LAYER).tobytes())
            answered = bool(client.recv(8))
        except ConnectionError:
            answered = False
    listening.close()
    assert answered == is_ours


def test_only_the_named_kernels_are_copied(captured):
    text = f"build({ADD!r})(queue, (8,), None, zeros(8), np.float32(1)); build({SPIN!r})(queue, (8,), None, zeros(8))"
    records = captured(text, selection=Selection(["add"]))
    assert [(record.kernel, bool(record.inputs)) for record in records] == [
        ("add", True),
        ("spin", False),
    ]


def test_headers_are_found_from_the_programs_own_folder(captured, tmp_path):
    (tmp_path / "own/include").mkdir(parents=True)
    (tmp_path / "own/include/step.h").write_text("#define STEP 1\n")
    (record,) = captured(f"""
        os.chdir({str(tmp_path / "own")!r})
        add = build('#include "step.h"\\n' + {ADD!r}, "-Iinclude")
        os.chdir("/")
        add(queue, (8,), None, zeros(8), np.float32(1))""")
    assert record.subject.code.headers == ("#define STEP 1\n",) and record.is_blind
