"""Tests run on PoCL where it is installed, and on every CPU runtime where those differ.

AUTOTUNE_TEST_DEVICE names another device, such as `gpu`; kernels that crash or hang on purpose
are then left out.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

_OPTIONAL = [
    Path(sys.prefix, "lib/libintelocl.so"),
    Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so"),
]
if _present := [str(path) for path in _OPTIONAL if path.exists()]:
    # Never empty, which makes the loader in pyopencl's wheel corrupt the heap.
    os.environ.setdefault("OCL_ICD_FILENAMES", ":".join(_present))
os.environ["POCL_WORK_GROUP_SPECIALIZATION"] = "0"  # or PoCL compiles again for every size
os.environ.pop("PYOPENCL_CTX", None)

import pyopencl as cl  # noqa: E402

import autotune  # noqa: E402
from autotune.opencl import devices  # noqa: E402

if sys.platform != "linux":  # `autotune run`
    collect_ignore = ["capturing/layer", "capturing/test_schedule.py", "cli/test_run.py"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def _find(name):
    try:
        return devices.select(name, None)[1]
    except autotune.DeviceError:
        return None


@pytest.fixture(scope="session")
def device():
    asked = os.environ.get("AUTOTUNE_TEST_DEVICE")
    found = _find(asked) if asked else _find("pocl") or _find("intel")
    return found or devices.select(asked, None)[1]


# What a test may ask for with `pytest.mark.needs`. Mesa 22's llvmpipe has groups of at most 32, and
# ends every loop after 65,535 turns.
_LACKS = {
    "rusticl": {
        "large groups",
        "long loops",
        "a timer",
        "doubles",
        "linking and program queries",
        "SVM",
    }
}


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*abilities): skipped on a driver that lacks one")


@pytest.fixture(autouse=True)
def _abilities(request):
    if needed := {each for mark in request.node.iter_markers("needs") for each in mark.args}:
        platform = devices.describe(request.getfixturevalue("device")).platform
        if lacking := needed & _LACKS.get(platform, set()):
            pytest.skip(f"needs {' and '.join(sorted(lacking))}")


@pytest.fixture
def cpu(device):
    if not device.type & cl.device_type.CPU:
        pytest.skip("crashes or hangs on purpose")
    return device


@pytest.fixture(params=["main", "intel", "oclgrind"])
def runtime(request, device):
    if request.param == "main":
        return device
    if (found := _find(request.param)) in (None, device):
        pytest.skip(f"no separate {request.param} runtime")
    return found


@pytest.fixture
def queue(device):
    context = cl.Context([device])
    yield cl.CommandQueue(context)  # the context must stay referenced on Intel's runtime


@pytest.fixture(autouse=True)
def cache_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("AUTOTUNE_CACHE_DIR", str(tmp_path / "cache"))
    autotune.use_cache(None)
    return tmp_path / "cache"


@pytest.fixture
def source(tmp_path):
    """Write a kernel to a file."""

    def write(text, name="", options=(), file="kernel.cl"):
        (tmp_path / file).write_bytes(text.encode())
        return autotune.Source(tmp_path / file, name, options)

    return write


@pytest.fixture
def tune(device):
    return lambda problem, **how: autotune.tune(problem, **{"device": device, **how})


@pytest.fixture
def device_env(device):
    """For another process, whose default device is then the tests' device."""
    platform = cl.get_platforms().index(device.platform)
    path = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    ours = {"PYOPENCL_CTX": f"{platform}:0", "PYTHONWARNINGS": "ignore", "PYTHONPATH": path}
    return {**os.environ, **ours}


@pytest.fixture
def python(device_env, tmp_path):
    def run(*args, status=0, env=(), **more):
        command = [sys.executable, *map(str, args)]
        env = {**device_env, "AUTOTUNE_CACHE_DIR": os.environ["AUTOTUNE_CACHE_DIR"], **dict(env)}
        done = subprocess.run(
            command, capture_output=True, text=True, env=env, cwd=tmp_path, **more
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def cli(python):
    return lambda *args, **more: python("-m", "autotune", *args, **more)
