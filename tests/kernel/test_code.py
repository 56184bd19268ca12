import numpy as np
import pyopencl as cl
import pytest

import autotune
from tests.support import DOUBLE, build, context_of, doubling


def test_the_identity_in_stored_caches_never_changes(source):
    code = source("// é\r\nkernel void k(global int *a) {}\n", options="-cl-mad-enable -DA").read()
    assert (code.digest, code.macros) == ("eefe99559654dda82222105a", {"A": "1"})


@pytest.mark.parametrize("include", ['"h.h"', "<h.h>", '"outer.h"'])
def test_headers_are_found_as_the_driver_finds_them(tmp_path, monkeypatch, runtime, tune, include):
    """The worker was started in another folder than either of these."""
    for folder, value in (("here", 1), ("included", 2)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "h.h").write_text(f"#define VALUE {value}\n")
    (tmp_path / "outer.h").write_text('#include "h.h"\n')
    text = (
        f"#include {include}\nkernel void k(global int *out) {{ out[get_global_id(0)] = VALUE; }}"
    )
    options, out = [f"-I{tmp_path}/included", f"-I{tmp_path}"], np.zeros(4, np.int32)
    tune(doubling(build(runtime, DOUBLE, "twice"), 2), device=runtime)
    monkeypatch.chdir(tmp_path / "here")
    kernel, queue = build(runtime, text, "k", options), cl.CommandQueue(context_of(runtime))
    kernel(queue, (4,), None, buffer := cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 16))
    cl.enqueue_copy(queue, right := out.copy(), buffer)
    tune(autotune.Problem(kernel, 4, [out], reference={0: right}), device=runtime)
    assert autotune.best_launch(kernel, 4).origin == "measured"
    (tmp_path / ("here" if right[0] == 1 else "included") / "h.h").write_text("#define VALUE 3\n")
    assert autotune.best_launch(build(runtime, text, "k", options), 4).origin == "default"
