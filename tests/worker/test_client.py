import subprocess
import sys
import textwrap
import time

import psutil
import pytest

from tests.support import DOUBLE, posix_only, with_quirk

HANG = "if (size == 6) while (((volatile __global const float *)in)[0] > 0) out[i] = 0;"


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


@pytest.mark.needs("long loops")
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
    (worker,) = wait_until(psutil.Process(process.pid).children)
    if sys.platform == "win32":  # Wine gives the caller's CPU time for any process
        time.sleep(30)
    else:
        wait_until(lambda: worker.cpu_times().user > 8)
    assert not is_gone(worker)
    process.kill()
    process.wait()
    wait_until(lambda: is_gone(worker))


@posix_only
def test_it_needs_no_main_guard_and_survives_a_fork(python, source):
    source(DOUBLE)
    program = """
        import os, autotune
        from tests import support
        print("once", flush=True)
        problem = support.doubling(autotune.Source("kernel.cl"), local_sizes=[4, 8])
        autotune.tune(problem)
        if not os.fork():
            os._exit(not autotune.tune(problem).local_size)
        assert os.wait()[1] == 0 and autotune.tune(problem).local_size"""
    assert python("-c", textwrap.dedent(program)).stdout == "once\n"
