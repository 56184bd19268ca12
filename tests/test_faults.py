"""Crashes, hangs, kills and bad disks. Kernels that crash or hang run on CPU runtimes only."""

import json
import signal
import subprocess
import sys
import textwrap
import time

import numpy as np
import pytest

import autotune
from autotune import CheckError, Problem, StorageError
from autotune.cache import store
from autotune.candidate import Candidate
from autotune.measure import supervisor
from autotune.measure.blame import find_culprits
from autotune.measure.supervisor import Worker, WorkerLost
from tests.support import DOUBLE, doubling, with_quirk

SEGFAULT = "if (size == 3) out[i + (1ul << 44)] = 1;"
HANG = "if (size == 6) while (((volatile __global const float *)in)[0] > 0) out[i] = 0;"


def test_a_crash_and_a_hang_cost_one_candidate_each(source, tune, runtime, cpu):
    if runtime.platform.name == "Oclgrind":
        pytest.skip("a simulator logs a stray write and goes on")
    result = tune(
        doubling(source(with_quirk(SEGFAULT + HANG)), 24, reference=(4,)),
        device=runtime,
        exhaustive=True,
    )
    assert {str(t.candidate): t.status for t in result.rejected if t.candidate.local_size} == {
        "3": "crashed",
        "6": "timeout",
    }
    assert len(result.trials) == 9


def test_a_write_far_past_the_end_is_blamed_on_its_own_size(source, tune, cpu):
    kernel = source(with_quirk("if (size == 3) out[i + 100000] = 1;"))
    assert [
        (str(t.candidate), t.status) for t in tune(doubling(kernel), exhaustive=True).rejected
    ] == [("3", "crashed")]


@pytest.mark.parametrize("shows", ["at a later launch", "when memory is freed"])
def test_damage_that_shows_late_is_traced_back(source, tune, monkeypatch, shows):
    """No kernel damages a heap the same way twice, so the worker is made to die on cue."""
    real, poisoned = Worker.call, {}

    def call(self, method, *args, **more):
        process = self._process and self._process.pid
        sizes = [args[0].local_size] if method == "check" else []
        due = method == "clear" if shows == "when memory is freed" else sizes not in ([], [(16,)])
        if poisoned.get(process) and due:
            self.stop()
            raise WorkerLost("the worker died (Aborted)")
        poisoned[process] = poisoned.get(process) or sizes == [(16,)]
        return real(self, method, *args, **more)

    monkeypatch.setattr(Worker, "call", call)
    result = tune(
        doubling(source(DOUBLE), local_sizes=[1, 2, 16, 24, 48], reference=(48,)), exhaustive=True
    )
    assert [(str(t.candidate), t.status) for t in result.rejected] == [("16", "crashed")]


@pytest.mark.parametrize("culprit", range(9))
def test_bisection_finds_the_culprit(culprit):
    earlier, running = [Candidate((n + 1,)) for n in range(9)], [Candidate((99,))]
    assert find_culprits(running, earlier, lambda run: earlier[culprit] not in run) == [
        earlier[culprit]
    ]


def test_a_build_that_kills_the_compiler_costs_one_candidate(source, tune, cpu):
    kernel = source("#if P == 2\n#pragma clang __debug crash\n#endif\n" + DOUBLE)
    result = tune(doubling(kernel, 4, parameters={"P": [1, 2, 3]}), exhaustive=True)
    assert [trial.candidate.parameters for trial in result.rejected] == [{"P": 2}]
    assert len(result.trials) == 1 + 3 + 1 + 3


def test_random_indices_stop_the_run_with_advice(source, tune, cpu):
    kernel = source(
        "__kernel void scatter(__global long *at, __global int *out) { out[at[get_global_id(0)]] = 1; }"
    )
    with pytest.raises(CheckError, match="random values that the kernel uses as indices"):
        tune(Problem(kernel, 8, [np.full(8, 1 << 44), np.zeros(8, np.int32)]))


class Stop(BaseException):
    pass


def stop_after(count):
    seen = []

    def progress(trial, _):
        seen.append(trial)
        if len(seen) == count:
            raise Stop

    return seen, progress


@pytest.mark.parametrize("change", ["nothing", "kernel", "input"])
def test_an_interrupted_run_resumes_unless_something_changed(source, tune, cache_dir, change):
    problem = doubling(source(DOUBLE), 240)
    first, progress = stop_after(6)
    with pytest.raises(Stop):
        tune(problem, exhaustive=True, progress=progress)
    assert not list(cache_dir.glob("*.json"))
    with next(cache_dir.glob("journals/*")).open("a") as journal:
        journal.write('\n{"candidate": {"local_si')
    if change == "kernel":
        source(DOUBLE.replace("2 *", "3 *"))
    elif change == "input":
        problem.args[0][200] += 1
    second, progress = stop_after(0)
    tune(problem, exhaustive=True, progress=progress)
    assert (second[:6] == first) == (change == "nothing")
    assert len(second) == len({trial.candidate for trial in second}) == 21


def workers_of(pid):
    listing = subprocess.run(
        ["ps", "-eo", "pid=,ppid=,stat="], capture_output=True, text=True
    ).stdout
    return [
        int(p)
        for p, parent, state in map(str.split, listing.splitlines())
        if pid in (int(parent), None) and "Z" not in state
    ]


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


KILLED_AFTER_A_CRASH = """
import os, sys
from autotune.cli import main
from autotune.search.journal import Journal
record, how = Journal.record, int(sys.argv.pop())
def record_and_die(self, result, trial=None):
    record(self, result, trial)
    if result.status == "crashed":
        os.kill(os.getpid(), how)
Journal.record = record_and_die
main()
"""


@pytest.mark.parametrize(("how", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_killed_run_resumes_and_does_not_crash_again(
    source, python, cli, cpu, cache_dir, how, status
):
    source(with_quirk(SEGFAULT))
    command = ["tune", "kernel.cl", "--global=24", "--arg=float[N]", "--arg=float[N]=0"]
    assert (
        "Traceback"
        not in python("-c", KILLED_AFTER_A_CRASH, *command, int(how), status=status).stderr
    )
    # Marked, to show that the resumed run takes this verdict from the journal.
    (journal,) = cache_dir.glob("journals/*")
    journal.write_text(journal.read_text().replace("the worker died", "earlier, it died"))
    (rejected,) = json.loads(cli(*command, "--json").stdout)["rejected"]
    assert rejected["reason"].startswith("earlier") and not journal.exists()


def test_a_worker_in_an_endless_loop_dies_with_its_parent(source, cpu, device_env, tmp_path):
    source(with_quirk(HANG.replace("size == 6", "size")))
    command = [
        "-m",
        "autotune",
        "tune",
        "kernel.cl",
        "--global=24",
        "--arg=float[N]=1",
        "--arg=float[N]=0",
    ]
    process = subprocess.Popen([sys.executable, *command], cwd=tmp_path, env=device_env)
    (worker,) = wait_until(lambda: workers_of(process.pid))
    wait_until(lambda: subprocess.getoutput(f"ps -o time= {worker}").strip() >= "00:00:04")
    process.kill()
    process.wait()
    wait_until(lambda: worker not in workers_of(None))


def test_a_partial_run_never_replaces_a_finished_entry(source, tune, cache_dir):
    problem = doubling(source(DOUBLE), 5040)
    assert tune(problem).complete
    (path,) = cache_dir.glob("*.json")
    before = path.read_text()
    assert not tune(problem, budget=1e-6).complete
    assert path.read_text() == before


WRITER = """
    import itertools, os, random, signal, sys, time
    from autotune.cache import store
    from tests.support import entry

    def write(first, count):
        for n in range(first, first + count):
            store.add(store.DeviceCache("card", "platform", [entry((n + 1,), "1:1.00 " * 300)]))
        os._exit(0)
"""


def test_sixteen_writers_lose_no_entry(python, cache_dir):
    program = """
    for number in range(16):
        if not os.fork():
            write(5 * number, 5)
    sys.exit(any(os.wait()[1] for _ in range(16)))"""
    python("-c", textwrap.dedent(WRITER + program))
    assert {e.global_size[0] for e in store.read(*cache_dir.glob("*.json")).entries} == set(
        range(1, 81)
    )


def test_a_hundred_kills_leave_the_cache_readable(python, cache_dir):
    program = """
    store.add(store.DeviceCache("card", "platform", [entry((9999,), "1:1.00")]))
    random.seed(0)
    count = 1
    for number in range(100):
        if not (child := os.fork()):
            write(10000 + 100 * number, 100)
        time.sleep(random.uniform(0, 0.03))
        os.kill(child, signal.SIGKILL)
        os.wait()
        before, count = count, len(store.read(*store.cache_files()).entries)
        assert count >= before
    print(count)"""
    assert int(python("-c", textwrap.dedent(WRITER + program)).stdout) > 1


@pytest.mark.parametrize("fault", ["unwritable folder", "full disk"])
def test_a_bad_disk_still_hands_back_the_result(source, tune, cache_dir, fault):
    if fault == "full disk":
        tune(doubling(source(DOUBLE), 6))
        (path,) = cache_dir.glob("*.json")
        before = path.read_text()
        path.with_suffix(".draft").symlink_to("/dev/full")
    else:
        cache_dir.write_text("a file, where root too can make no folder")
    with pytest.raises(StorageError, match="AUTOTUNE_CACHE_DIR") as caught:
        tune(doubling(source(DOUBLE)))
    assert 48 % caught.value.result.local_size[0] == 0
    assert fault != "full disk" or path.read_text() == before


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text[:-20],
        lambda text: text.replace('"version": 1', '"version": 2'),
        lambda text: text.replace('"restricted": false', '"restricted": "no"'),
        lambda text: text.replace('"right": "', '"right": "0:'),
        lambda text: "[]",
        lambda text: "",
    ],
)
def test_a_damaged_or_newer_file_is_kept_and_warned_of_once(source, tune, device, cache_dir, spoil):
    problem = doubling(source(DOUBLE))
    tune(problem)
    (path,) = cache_dir.glob("*.json")
    path.write_text(text := spoil(path.read_text()))
    with pytest.warns(RuntimeWarning, match="left as it is") as warnings:
        assert [autotune.best_local_size(problem.kernel, n, device) for n in (48, 96, 48)] == [
            None
        ] * 3
    assert len(warnings) == 1
    with pytest.raises(StorageError, match="left as it is") as caught:
        tune(problem)
    assert caught.value.result.local_size and path.read_text() == text


def test_it_needs_no_main_guard_and_survives_a_fork(python, source):
    source(DOUBLE)
    program = """
        import os, autotune
        from tests import support
        print("once", flush=True)
        problem = support.doubling(autotune.Source("kernel.cl"))
        autotune.tune(problem)
        if not os.fork():
            os._exit(not autotune.tune(problem).local_size)
        assert os.wait()[1] == 0 and autotune.tune(problem).local_size"""
    assert python("-c", textwrap.dedent(program)).stdout == "once\n"


def test_a_run_whose_first_sizes_are_all_wrong_resumes(source, tune):
    problem = doubling(source(with_quirk("if (size != 4) return;")), 240)
    problem = Problem(problem.kernel, 240, problem.args, reference={1: 2 * problem.args[0]})
    with pytest.raises(Stop):
        tune(problem, progress=stop_after(8)[1])
    assert tune(problem).local_size == (4,)


def test_a_worker_killed_from_outside_convicts_nobody(source, tune):
    def kill_once(trial, _):
        if trial.candidate.local_size == (12,):
            for worker in supervisor._everyone:
                worker._process and worker._process.kill()

    assert not tune(doubling(source(DOUBLE)), exhaustive=True, progress=kill_once).rejected


def test_a_changed_callback_starts_a_run_afresh(source, tune):
    """Both give the same value at the reference size, so only their code tells them apart."""
    kernel, (first, stop) = source(DOUBLE), stop_after(6)
    with pytest.raises(Stop):
        tune(doubling(kernel, 240, observe=lambda a: a[1][0]), exhaustive=True, progress=stop)
    second, note = stop_after(0)
    tune(doubling(kernel, 240, observe=lambda a: a[1][:1]), exhaustive=True, progress=note)
    assert second[:6] != first
