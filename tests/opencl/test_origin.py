import gc
import textwrap

import numpy as np
import pyopencl as cl
import pytest

import autotune
from autotune import best_local_size
from tests.support import DOUBLE, build, doubling


def test_a_kernel_tuned_from_the_shell_is_found_by_a_program(cli, tmp_path, runtime):
    (tmp_path / "scale.h").write_text("#define SCALE 2\n")
    text = '// café\n#include "scale.h"\n' + DOUBLE
    (tmp_path / "k.cl").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    flags = ["--global=12", "--arg=float[N]", "--arg=float[N]=0", "-DA", "-DB=2", "--json"]
    winner = cli("tune", "k.cl", "--device", runtime.name, *flags).stdout
    for _ in range(2):  # the second build comes from pyopencl's binary cache
        kernel = build(runtime, text, "twice", ["-D B=2", "-I", str(tmp_path), "-DA=1"])
        gc.collect()
        assert f'"local_size": {list(best_local_size(kernel, (12,)))}, "launch_size"' in winner
    assert best_local_size(build(runtime, text, "twice", [f"-I{tmp_path}", "-DB=2"]), (12,)) is None


@pytest.mark.parametrize("forced", ["", "-DB -cl-mad-enable"])
@pytest.mark.needs("linking and program queries")
def test_a_kernel_built_before_the_import_is_found_too(python, source, tune, forced):
    winner = tune(doubling(source(DOUBLE, options=f"-DA=1 {forced}"))).local_size
    program = """
        import pyopencl as cl
        context = cl.create_some_context()
        program = cl.Program(context, open("kernel.cl").read()).build("-D A")
        import sys, autotune
        print(autotune.best_local_size(program.twice, [48]), {"optuna", "pandas"} & set(sys.modules))"""
    done = python("-c", textwrap.dedent(program), env={"PYOPENCL_BUILD_OPTIONS": forced})
    assert done.stdout == f"{winner} set()\n"


def test_an_edit_makes_another_kernel_and_a_built_one_keeps_its_identity(
    source, tune, device, tmp_path
):
    header, text = tmp_path / "h.h", '#define NAME "h.h"\n#include NAME\n' + DOUBLE
    header.write_text("#define A 1\n")
    file, old = source(text), build(device, text, "twice", [f"-I{tmp_path}"])
    winner = tune(doubling(file)).local_size
    assert best_local_size(file, 48, device) == winner
    header.write_text("#define A 2\n")
    assert best_local_size(file, 48, device) is None
    assert best_local_size(build(device, text, "twice", [f"-I{tmp_path}"]), 48) is None
    assert best_local_size(old, 48) == winner
    with pytest.raises(autotune.ProblemError, match="Build it again"):
        tune(doubling(old))


@pytest.mark.needs("linking and program queries")
def test_a_program_that_was_compiled_and_linked(queue, tune):
    def part(text, **how):
        return cl.Program(queue.context, text).compile(**how)

    def linked(step):
        header = cl.Program(queue.context, "int step(void);")
        main = (
            '#include "step.h"\nkernel void add(global int *a) { a[get_global_id(0)] += step(); }'
        )
        parts = [
            part(f"int step(void) {{ return {step}; }}"),
            part(main, headers=[("step.h", header)]),
        ]
        return cl.link_program(queue.context, parts).add

    right = {0: np.full(48, 3, np.int32)}
    result = tune(autotune.Problem(linked(3), 48, [np.zeros(48, np.int32)], reference=right))
    assert best_local_size(linked(3), 48) == result.local_size
    assert best_local_size(linked(4), 48) is None


def test_all_kernels_after_a_hit_in_the_binary_cache(runtime, tmp_path):
    context = cl.Context([runtime])
    programs = [cl.Program(context, DOUBLE).build(cache_dir=str(tmp_path)) for _ in range(2)]
    winner = autotune.tune(doubling(programs[1].all_kernels()[0]), device=runtime).local_size
    assert best_local_size(programs[0].twice, 48) == winner
