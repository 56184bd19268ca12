import subprocess
import sys
import textwrap
import time

from tests.support import DOUBLE, with_quirk

HANG = "if (size == 6) while (((volatile __global const float *)in)[0] > 0) out[i] = 0;"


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
