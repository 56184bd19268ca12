"""Which launches `autotune run` changes. The entries are invented, and `tell` shows its size."""

import numpy as np
import pytest

from autotune.cache.entry import arguments_digest
from tests.capturing.support import TELL
from tests.support import aware, build, entry, put

WITH_SCALARS = (
    "kernel void tell(global int *out, int n, local int *t) { out[0] = get_local_size(0); }"
)


@pytest.fixture
def store(device):
    return lambda *entries, text=TELL: put(build(device, text, "tell"), device, *entries)


def test_a_blind_kernels_size_is_replaced_whether_or_not_it_passes_one(app, store):
    store(entry((24,), "3:1.00 4:9.00"))
    done = app(f"""
        tell = build({TELL!r})
        print([told(tell, (24,), size) for size in (None, (4,), None, (4,))])""").run("-v")
    assert done.stdout == "[3, 3, 3, 3]\n"
    assert [(line["launches"], line["faster"]) for line in done.lines] == [(2, [3])] * 2
    assert done.stderr.count("applied") == 2


def test_a_group_aware_kernel_is_changed_only_where_it_was_checked(app, store):
    checked = arguments_digest((24,), None, [None, np.int32(5).tobytes(), 64])
    store(aware((24,), "3:1.00 4:9.00", arguments=checked), text=WITH_SCALARS)
    done = app(f"""
        tell = build({WITH_SCALARS!r})
        def is_changed(whole=24, size=None, n=5, room=64, offset=None):
            scalars = np.int32(n), cl.LocalMemory(room)
            return told(tell, (whole,), size, *scalars, global_offset=offset) == 3
        assert is_changed() and is_changed(offset=(0,))
        assert not (is_changed(whole=48) or is_changed(n=6) or is_changed(room=16))
        assert not (is_changed(offset=(1,)) or is_changed(size=(4,))) and is_changed()""").run("-v")
    for reason in ("passes its own size", "other scalars", "no size was checked"):
        assert reason in done.stderr


def test_an_illegal_launch_still_fails(app, store):
    store(entry((24,), "3:1.00"))
    app(f"""
        try: told(build({TELL!r}), (24,), (7,))
        except cl.LogicError: sys.exit()
        sys.exit("it ran")""").run()


def test_a_size_that_the_driver_refuses_costs_the_program_nothing(app, store):
    text = f"__attribute__((reqd_work_group_size(4, 1, 1))) {TELL}"
    store(entry((24,), "3:1.00"), text=text)
    done = app(f"print([told(build({text!r}), (24,), (4,)) for _ in range(2)])").run()
    assert done.stdout == "[4, 4]\n" and "refused" in done.notes["tell"]


def test_a_reused_handle_gets_nothing_of_the_kernel_before(app, store):
    store(entry((24,), "3:1.00"))
    done = app(f"""
        for turn in range(6):
            print(told(build({TELL!r} + " " * (turn % 2) + "//" * (turn % 2)), (24,), (4,)), end="")
            programs.clear()""").run()
    assert done.stdout == "343434"


def test_child_processes_are_served_too(app, store):
    store(entry((24,), "3:1.00"))
    done = app(f"""
        print(told(build({TELL!r}), (24,), (4,)), end="", flush=True)
        if not sys.argv[1:]: subprocess.run(["sh", "-c", f"{{sys.executable}} app.py child"])""").run()
    assert done.stdout == "33" and done.lines[0]["launches"] == 2


def test_a_frequent_launch_is_found_among_very_many(app, store):
    store(entry((24,), "3:1.00"))
    done = app(f"""
        tell, out = build({TELL!r}), zeros(1)
        for whole in range(1000, 4000): tell(queue, (whole,), (1,), out)
        print([told(tell, (24,), (4,)) for _ in range(300)][-1])""").run()
    others = next(line for line in done.lines if "past the limit of 1024" in line["note"])
    assert done.stdout == "3\n" and others["launches"] > 1500


def test_once_the_parent_is_dead_launches_run_as_written(app, store, python):
    store(entry((24,), "3:1.00"), entry((48,), "3:1.00"))
    app(f"""
        tell, parent = build({TELL!r}), os.getppid()
        print(told(tell, (24,), (4,)))
        os.kill(parent, signal.SIGKILL)
        while os.getppid() == parent: time.sleep(0.01)
        print(told(tell, (48,), (4,)), told(tell, (24,), (4,)), told(build({TELL!r}), (24,), (4,)))""")
    assert python("-m", "autotune", "run", "app.py", status=-9).stdout == "3\n4 4 4\n"


def test_a_program_may_close_every_file(app, store):
    store(entry((24,), "3:1.00"))
    done = app(f"""
        tell = build({TELL!r})
        sockets = [f for f in os.listdir("/proc/self/fd") if "socket" in os.path.realpath(f"/proc/self/fd/{{f}}")]
        print(sockets, told(tell, (24,), (4,)))""")
    assert done.run().stdout == done.plain().stdout.replace("] 4", "] 3")


def test_the_parent_loads_no_driver(app, store):
    store(entry((24,), "3:1.00"))
    done = app(f"""
        print(told(build({TELL!r}), (24,), None))
        mapped = lambda process: {{line.split()[-1] for line in open(f"/proc/{{process}}/maps")}}
        ours, parents = mapped("self"), mapped(os.getppid())
        drivers = {{f for f in ours if any(name in f for name in ("libpocl", "intelocl", "nvidia-opencl", "Rusticl"))}}
        print(bool(drivers), drivers & parents)""").run()
    assert done.stdout == "3\nTrue set()\n"


def test_a_program_that_tunes_is_measured_as_it_asks(app, store):
    store(entry((24,), "3:1.00"))
    done = app(f"""
        import autotune
        problem = autotune.Problem(build({TELL!r}), 24, [np.zeros(1, np.int32)], reference=(4,))
        print(autotune.tune(problem, cache=False).local_size)""").run()
    assert done.stdout == "(4,)\n" and not done.lines


def test_a_split_launch_covers_each_item_once_and_has_one_event(app, store):
    text = """kernel void tell(global int *a) {
        int at = get_global_id(1) * 16 + get_global_id(0), turns = at == 17 ? 3000000 : 0;
        float v = at;
        while (turns--) v = sin(v);
        a[at] += 1 + (v > 1e9f); }"""
    store(entry((7, 5), "4x2:1.00", kind="splittable"), text=text)
    done = app(f"""
        flags = cl.command_queue_properties
        queue = cl.CommandQueue(context, properties=flags.PROFILING_ENABLE | flags.OUT_OF_ORDER_EXEC_MODE_ENABLE)
        tell, a, gate = build({text!r}), zeros(256), cl.UserEvent(context)
        filled = cl.enqueue_fill_buffer(queue, a, np.int32(5), 0, 1024, wait_for=[gate])
        event = tell(queue, (7, 5), None, a, global_offset=(1, 1), wait_for=[filled])
        gate.set_status(0)
        cl.enqueue_copy(queue, got := np.empty(256, np.int32), a, wait_for=[event])
        print(got.tolist(), event.profile.end - event.profile.start > 1e6)  # the first part is slow""")
    layered = done.run()
    assert layered.stdout == done.plain().stdout and layered.lines[0]["split"]
