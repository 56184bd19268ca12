import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import autotune
from autotune.cache import store
from autotune.cache.behaviour import comparison_of
from autotune.cache.entry import arguments_digest
from autotune.capturing import tuning
from autotune.capturing.python import planner, spans
from autotune.sizes import format_size
from tests.capturing.support import TELL, buffer, first_of, stored
from tests.support import aware, entry, put

COUNT = """kernel void count(global int *a, int width, int height) {
    a[(get_global_id(2) * height + get_global_id(1)) * width + get_global_id(0)] += 1; }"""
ADD = "kernel void add(global int *a, int n) { a[get_global_id(0)] += n; }"
PROPERTIES = cl.command_queue_properties


def kernel_of(queue, text):
    program = cl.Program(queue.context, text).build()
    return cl.Kernel(program, program.kernel_names)


def read(queue, memory):
    cl.enqueue_copy(queue, host := np.empty(memory.size // 4, np.int32), memory)
    return host


def with_split(queue, text, whole, shape):
    """A tuned kernel for which this shape has won."""
    kernel = kernel_of(queue, text)
    put(kernel, queue.device, entry(whole, f"{format_size(shape)}:1.00", kind="splittable"))
    return autotune.tuned(kernel, budget=0)


@pytest.fixture
def tunings(monkeypatch):
    """The global size of each run."""
    runs, real = [], tuning.tune_record

    def counting(record, *more, **fields):
        runs.append(record.global_size)
        return real(record, *more, **fields)

    monkeypatch.setattr(tuning, "tune_record", counting)
    return runs


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(1, 12), st.integers(1, 5), st.integers(0, 3)), min_size=1, max_size=3))  # fmt: skip
def test_every_work_item_runs_exactly_once(queue, axes):
    whole, shape, offset = zip(*axes, strict=True)
    count, data = with_split(queue, COUNT, whole, shape), buffer(queue, 16**3)
    for _ in range(2):
        count(queue, whole, None, data, np.int32(16), np.int32(16), global_offset=offset)
    expected = np.zeros((16, 16, 16), np.int32)
    spans_ = [slice(start, start + side) for side, _, start in axes] + [0, 0]
    expected[tuple(spans_[:3][::-1])] = 2
    assert (read(queue, data) == expected.ravel()).all()


@pytest.mark.needs("a timer")
def test_one_event_waits_for_the_wait_list_and_spans_all_parts(queue, monkeypatch):
    flags = PROPERTIES.OUT_OF_ORDER_EXEC_MODE_ENABLE | PROPERTIES.PROFILING_ENABLE
    unordered, gate = cl.CommandQueue(queue.context, properties=flags), cl.UserEvent(queue.context)
    count, data, edges = with_split(queue, COUNT, (7, 5), (4, 2)), buffer(queue, 35), []
    real = cl.enqueue_nd_range_kernel
    monkeypatch.setattr(
        cl, "enqueue_nd_range_kernel", lambda *a: edges.append(real(*a)) or edges[-1]
    )
    filled = cl.enqueue_fill_buffer(unordered, data, np.int32(5), 0, 140, wait_for=[gate])
    event = count(unordered, (7, 5), None, data, np.int32(7), np.int32(5), wait_for=[filled])
    unordered.flush()
    assert len(edges) == 3 and all(edge.command_execution_status > 0 for edge in edges)
    gate.set_status(0)
    cl.wait_for_events([event])
    assert not any(edge.command_execution_status for edge in edges) and set(read(queue, data)) == {
        6
    }
    assert event.profile.start < edges[0].profile.start < event.profile.end


def test_spans_last_as_long_as_their_events(queue):
    timed = cl.CommandQueue(queue.context, properties=PROPERTIES.PROFILING_ENABLE)
    add, data = with_split(queue, ADD, (7,), (4,)), buffer(queue)
    (kept := add(timed, (7,), None, data, np.int32(1))).wait()
    start = kept.profile.start
    for _ in range(500):
        add(timed, (7,), None, data, np.int32(1))
    assert kept.profile.start == start and len(spans._firsts) < 200


def test_a_miss_tunes_copies_once_and_then_only_far_off(queue, tunings):
    add, data = autotune.tuned(kernel_of(queue, ADD), budget=0.02), buffer(queue, 20_000)
    add.set_scalar_arg_dtypes([None, np.int32])
    sizes = [*range(100, 1100), 20_000]
    for size in sizes:
        add(queue, (size,), None, data, 1)
    assert tunings == [(100,), (20_000,)] and stored() == [("add", size) for size in tunings]
    assert (read(queue, data) == [sum(size > n for size in sizes) for n in range(2000)] + [1] * 18_000).all()  # fmt: skip


def test_every_way_of_writing_a_launch(queue):
    kernel, data = kernel_of(queue, TELL), buffer(queue)
    put(kernel, queue.device, entry((24,), "3:1.00 4:9.00"))
    tell = autotune.tuned(kernel, budget=0)
    for sizes, how in [(([24], None), {}), ((np.array([24]), [4]), {}), (((6,), (4,)), {"g_times_l": True})] * 2:  # fmt: skip
        cl.enqueue_fill_buffer(queue, data, np.int32(0), 0, 4)
        tell(queue, *sizes, data, **how)
        assert first_of(queue, data) == 3
    tell(queue, (0,), None, data, allow_empty_ndrange=True).wait()
    with pytest.raises(cl.LogicError):
        tell(queue, (24,), (7,), data)


def test_a_group_aware_kernel_follows_the_rule_of_run(queue, tunings):
    text = "kernel void tell(global int *out, int n, local int *t) { out[0] = get_local_size(0); }"
    kernel, data = kernel_of(queue, text), buffer(queue)
    checked = arguments_digest((24,), None, [None, np.int32(5).tobytes(), 64])
    put(kernel, queue.device, aware((24,), "2:1.00 4:9.00", arguments=checked))
    kernel.set_scalar_arg_dtypes([None, np.int32, None])
    tell = autotune.tuned(kernel)

    def is_changed(whole=24, size=None, n=5, room=64, **how):
        tell(queue, (whole,), size, data, n, cl.LocalMemory(room), **how)
        return first_of(queue, data) == 2

    for _ in range(2):
        assert is_changed() and not (is_changed(48) or is_changed(n=6) or is_changed(room=16))
        assert not (
            is_changed(size=(4,)) or is_changed(global_offset=(1,)) or is_changed(2400, (4,))
        )
    assert not tunings


def test_only_the_callers_own_comparison_vouches_for_a_size(queue):
    kernel, data = kernel_of(queue, TELL), buffer(queue)
    loose = comparison_of(autotune.Problem(kernel, 24, rtol=0.5))
    checked = {"arguments": arguments_digest((24,), None, [None]), "comparison": loose}
    put(kernel, queue.device, aware((24,), "2:1.00", other_bits="2", **checked))
    for fields, is_changed in [({}, False), ({"rtol": 1e-9}, False), ({"rtol": 0.5}, True)]:
        autotune.tuned(kernel, budget=0, **fields)(queue, (24,), None, data)
        assert (first_of(queue, data) == 2) == is_changed


def test_a_kernel_too_slow_for_the_budget_is_not_tuned(queue, monkeypatch):
    monkeypatch.setattr(planner, "_GRACE_S", 0)
    add, data = autotune.tuned(kernel_of(queue, ADD), budget=1e-9), buffer(queue)
    with pytest.warns(RuntimeWarning, match="too long for the budget"):
        add(queue, (24,), None, data, np.int32(1))
    assert first_of(queue, data) == 1 and not stored()


def test_a_kernel_from_all_kernels_is_tuned(runtime):
    context = cl.Context([runtime])
    queue, (kernel,) = cl.CommandQueue(context), cl.Program(context, ADD).build().all_kernels()
    autotune.tuned(kernel, 0.02)(queue, (24,), None, buffer(queue), np.int32(1))
    assert stored() == [("add", (24,))]


def test_the_callers_limits_hold_for_entries_that_did_not_know_them(queue):
    kernel, data = kernel_of(queue, TELL), buffer(queue)
    put(kernel, queue.device, entry((24,), "5:0.50 3:1.00 2:2.00 4:9.00", kind="splittable"))
    for fields, used in [({"split": False}, 3), ({"where": lambda c: c.local_size == (2,)}, 2)]:
        autotune.tuned(kernel, budget=0, **fields)(queue, (24,), (4,), data)
        assert first_of(queue, data) == used


def test_padding_is_used_only_if_the_caller_allows_it(queue):
    kernel, data = kernel_of(queue, TELL.replace("local_size", "global_size")), buffer(queue)
    put(kernel, queue.device, entry((23,), "8:1.00@24 1:9.00", pad=[True]))
    for pad, launched in [(True, 24), (False, 23)]:
        autotune.tuned(kernel, budget=0, pad=pad)(queue, (23,), None, data)
        assert first_of(queue, data) == launched


@pytest.mark.parametrize("trouble", ["no source", "no cache", "sizes disagree", "a bug"])
def test_whatever_goes_wrong_the_launch_runs_as_written_with_one_warning(queue, trouble, monkeypatch, cache_dir):  # fmt: skip
    text = (
        ADD.replace("n;", "n * (get_local_size(0) != 3);") if trouble == "sizes disagree" else ADD
    )
    kernel, data = kernel_of(queue, text), buffer(queue, 4096)
    if trouble == "no source":
        binaries = cl.Program(queue.context, text).build().binaries
        kernel = (program := cl.Program(queue.context, [queue.device], binaries).build()).add
        assert program
    elif trouble == "no cache":
        cache_dir.write_text("")
    elif trouble == "a bug":
        monkeypatch.setattr(tuning, "tune_record", lambda *_: 1 / 0)
    add = autotune.tuned(kernel)
    with pytest.warns(RuntimeWarning, match="add runs untuned") as caught:
        for size in (12, 12, 16, 4096):
            add(queue, (size,), None, data, np.int32(1))
    assert sum(w.category is RuntimeWarning for w in caught) == 1 and first_of(queue, data) == 4


def test_a_launch_behind_a_user_event_goes_ahead_and_is_tuned_later(queue, tunings, monkeypatch):
    monkeypatch.setattr(planner, "_COPY_WAIT_S", 0.01)
    add, data, gate = autotune.tuned(kernel_of(queue, ADD), 0.02), buffer(queue), cl.UserEvent(queue.context)  # fmt: skip
    add(queue, (24,), None, data, np.int32(1), wait_for=[gate])
    gate.set_status(0)
    assert first_of(queue, data) == 1 and not tunings
    add(queue, (24,), None, data, np.int32(1))
    assert first_of(queue, data) == 2 and tunings == [(24,)]


def test_a_budget_of_0_only_looks_up(queue, monkeypatch, cache_dir):
    monkeypatch.setenv("AUTOTUNE_BUDGET", "0")
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        autotune.tuned(kernel_of(queue, ADD), budget=5)(
            queue, (24,), None, buffer(queue), np.int32(1)
        )
    assert not cache_dir.exists()
    monkeypatch.setenv("AUTOTUNE_BUDGET", "soon")
    with pytest.raises(autotune.ProblemError, match="AUTOTUNE_BUDGET"):
        autotune.tuned(kernel_of(queue, ADD))


def test_a_librarys_folder_takes_the_result(queue, tmp_path):
    add = autotune.tuned(kernel_of(queue, ADD), 0.02, cache=tmp_path / "own")
    add(queue, (24,), None, buffer(queue), np.int32(1))
    assert store.cache_files(tmp_path / "own") and not stored()


def test_threads_share_one_kernel_and_one_tuning(queue, tunings):
    add, barrier = autotune.tuned(kernel_of(queue, ADD), 0.02), threading.Barrier(4)

    def work(n):
        own, data = cl.CommandQueue(queue.context), buffer(queue, 23)
        barrier.wait()
        for _ in range(500):
            add(own, (23,), None, data, np.int32(n))
        return set(read(own, data))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(work, [1, 2, 3, 4])) == [{500}, {1000}, {1500}, {2000}]
    finally:
        sys.setswitchinterval(interval)
    assert len(tunings) == 1


def test_two_processes_tune_once(app, device_env, tmp_path, cache_dir):
    app(f"""
        import autotune
        autotune.tuned(build({ADD!r}), 0.02)(queue, (24,), None, zeros(24), np.int32(1))
        print(int("optuna" in sys.modules))""")
    env = device_env | {"AUTOTUNE_CACHE_DIR": str(cache_dir)}
    both = [subprocess.Popen([sys.executable, tmp_path / "app.py"], env=env, stdout=subprocess.PIPE) for _ in "ab"]  # fmt: skip
    assert sorted(int(process.communicate()[0]) for process in both) == [0, 1]
