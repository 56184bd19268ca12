"""The layer under programs in C, with each kind of loader and under the sanitizers."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from autotune.capturing.layer import loaders
from autotune.capturing.layer.wire import Getter
from tests.capturing.support import stored

HERE = Path(__file__).parent
SOURCES = loaders.LIBRARY.parent / "c"
KERNELS = {"images", "gated", "threads", "part", "hidden", "linked", "cached", "cloned"}
# Of NVIDIA's package nvidia-cuda-opencl
CUDA_LOADER = next(Path(sys.prefix).glob("lib/*/site-packages/nvidia/**/libOpenCL.so.1"), None)


def cc(*words):
    done = subprocess.run(["cc", *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module", autouse=True)
def toolchain():
    probe = ["cc", "-E", "-include", "CL/cl_layer.h", "-xc", os.devnull]
    if not shutil.which("cc") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs a C compiler and Khronos's headers")


@pytest.fixture
def compiled(tmp_path):
    def build(source, *flags):
        cc(source, "-pthread", *flags, "-o", tmp_path / source.stem, "-lOpenCL")
        return tmp_path / source.stem

    return build


@pytest.fixture
def start(tmp_path):
    def run(*command, env=()):
        variables = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **dict(env)}
        words = list(map(str, command))
        done = subprocess.run(words, capture_output=True, text=True, env=variables, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done

    return run


def under_run(*options, library=loaders.LIBRARY):
    code = "from autotune.capturing.layer import loaders; from autotune.cli import main; "
    code += f"loaders.LIBRARY = loaders.Path({str(library)!r}); main()"
    return [sys.executable, "-c", code, "run", "--json", "summary.json", *options, "--"]


def launches_in(folder):
    lines = json.loads((folder / "summary.json").read_text())["launches"]
    return {line["kernel"]: line["launches"] for line in lines}


def test_the_declarations_are_those_of_khronos():
    getters = {"MEMORY": "MemObject", "WORK_GROUP": "KernelWorkGroup"}
    facts = [f"PLACE(clGet{getters.get(g.name, g.name.title())}Info) == {g.value}" for g in Getter]
    ends = {"1.2": "clCreateFromGLTexture", "2.0": "clGetKernelSubGroupInfoKHR", "2.1": "clCreateProgramWithIL"}  # fmt: skip
    facts += [
        f"PLACE({f}) + 1 == {loaders.dispatch_size(f'OpenCL {v} x')}" for v, f in ends.items()
    ]
    facts += [f"DISPATCH_SIZE == {loaders.dispatch_size('OpenCL 3.0 x')}"]
    checks = " ".join(f'_Static_assert({fact}, "{fact}");' for fact in facts)
    cc("-fsyntax-only", "-Werror", "-I", SOURCES, f"-DPARENTS_NUMBERS={checks}", HERE / "check_declarations.c")  # fmt: skip


@pytest.mark.needs("a timer")
def test_what_real_programs_do_is_tuned_and_gives_the_same_output(compiled, start, tmp_path):
    command = [compiled(HERE / "exercise.c"), "binary"]
    plain = start(*command).stdout
    assert "unknown ran as written: cached" in start(*under_run(), *command).stderr
    (tmp_path / "binary").unlink()  # as that message advises
    assert start(*under_run(), *command).stdout == plain
    tuning = start(*under_run("--tune", "--budget=0.02", "--min-share=0"), *command)
    assert tuning.stdout == plain and {kernel for kernel, _ in stored()} == KERNELS, tuning.stderr
    assert launches_in(tmp_path) == dict.fromkeys(KERNELS, 1) | {"threads": 200}
    assert start(*under_run(), *command).stdout == plain


@pytest.mark.skipif(not CUDA_LOADER, reason="needs the CUDA toolkit's loader")
@pytest.mark.parametrize("drivers", ["", "missing.so:libpocl.so.2"])
def test_a_loader_that_ignores_layers(compiled, start, tmp_path, drivers):
    command = [compiled(HERE / "exercise.c", f"-Wl,-rpath,{CUDA_LOADER.parent}"), "binary"]
    env = {"OCL_ICD_FILENAMES": drivers} | ({"OCL_ICD_VENDORS": "/none"} if drivers else {})
    layered = start(*under_run(), *command, env=env).stdout
    assert launches_in(tmp_path).keys() == KERNELS and layered == start(*command, env=env).stdout


@pytest.mark.skipif(not CUDA_LOADER, reason="needs the CUDA toolkit's loader")
def test_with_both_kinds_of_loader_in_one_process_a_launch_counts_once(app):
    program = app(f"""
        import ctypes
        ctypes.CDLL({str(CUDA_LOADER)!r}).clGetPlatformIDs(0, None, ctypes.byref(ctypes.c_uint()))
        build("kernel void one(global float *y) {{ y[0] = 1; }}")(queue, (1,), None, zeros(1))""")
    assert [line["launches"] for line in program.run().lines] == [1]


@pytest.mark.parametrize("sanitizer", ["address,undefined", "thread"])
def test_under_the_sanitizers(compiled, start, tmp_path, sanitizer, cpu):
    flags = [f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all", "-g", "-O1"]
    warnings = ["-Wall", "-Wextra", "-Werror", "-Wno-unused-parameter", "-Wno-missing-field-initializers"]  # fmt: skip
    library = tmp_path / "layer.so"
    cc(*flags, *warnings, "-D_GNU_SOURCE", "-shared", "-fPIC", *SOURCES.glob("*.c"), "-o", library)
    # Drivers leak at exit, and are not built to show their own locking. Neither sanitizer copes
    # with every kernel's randomised addresses.
    command = ["setarch", "-R", compiled(HERE / "exercise.c", *flags), "binary"]
    env = {"ASAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "ignore_noninstrumented_modules=1"}
    for how in (["--tune", "--kernel=threads", "--budget=0.02"], ["--tune", "--time=0.001"], []):
        done = start(*under_run(*how, library=library), *command, env=env)
        assert "Sanitizer" not in done.stderr and launches_in(tmp_path).keys() == KERNELS


def test_the_example_has_its_own_size_replaced(compiled, start, tmp_path, pytestconfig):
    command = [compiled(pytestconfig.rootpath / "examples" / "heat.c"), 64, 5]
    outputs = [start(*how, *command).stdout for how in ([], under_run("--tune"), under_run())]
    assert len(set(outputs)) == 1 and stored() == [("spread", (64, 64))]


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs FFmpeg")
@pytest.mark.needs("a timer")
def test_ffmpeg(start, tmp_path, cpu):
    filters = "format=yuv420p,hwupload,unsharp_opencl,sobel_opencl,hwdownload,format=yuv420p"
    command = "ffmpeg -v error -init_hw_device opencl=o:0.0 -filter_hw_device o -f lavfi"
    command = f"{command} -i testsrc2=d=0.2:s=96x64 -vf {filters} -f md5 -".split()
    tuning = under_run("--tune", "--budget=0.05")
    ways = [[], [], tuning, tuning, under_run(), under_run()]
    assert len({start(*how, *command).stdout for how in ways}) == 1
    assert {("sobel_global", (96, 64)), ("sobel_global", (48, 32))} <= set(stored())
