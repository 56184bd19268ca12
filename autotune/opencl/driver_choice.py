"""The local size that the driver picks for a kernel when given none.

It depends on the kernel. So where the driver cannot be asked, a copy of the kernel is launched
that reports its group's size and returns before its body runs.
"""

import ctypes
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyopencl as cl

from autotune.code import Code, strip_comments
from autotune.errors import BuildError
from autotune.opencl.builds import BuildInfo, compile_code, read_limits
from autotune.opencl.signature import Parameter
from autotune.sizes import Size

_PARAMETER = "__global uint *autotune_size"
# The test is one that the compiler cannot decide, so the body stays in the code.
_REPORT = (
    "if (autotune_size[3]) {"
    " if (get_group_id(0) + get_group_id(1) + get_group_id(2) == 0) {"
    " autotune_size[0] = get_local_size(0); autotune_size[1] = get_local_size(1);"
    " autotune_size[2] = get_local_size(2); }"
    " return; }"
)
_ATTRIBUTE = r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)"


def driver_choice(
    queue: cl.CommandQueue,
    code: Code,
    kernel: cl.Kernel,
    build: BuildInfo,
    args: Sequence[Any],
    global_size: Size,
    offset: Size | None,
) -> Size | None:
    """None if it cannot be found out. `args` are set on `kernel`; their memory is not touched."""
    if "cl_khr_suggested_local_work_size" in queue.device.extensions and (
        size := _suggested(queue, kernel, global_size, offset)
    ):
        return size
    for copy in _reporting_copies(code, build.signature):
        try:
            probe = cl.Kernel(compile_code(queue.context, copy), copy.name)
            if read_limits(probe, queue.device) != build.limits:
                continue  # the driver sees a different kernel
            report = np.array([0, 0, 0, 1], np.uint32)
            buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=report)
            for index, arg in enumerate([*args, buffer]):
                probe.set_arg(index, arg)
            cl.enqueue_nd_range_kernel(queue, probe, global_size, None, offset)
            cl.enqueue_copy(queue, report, buffer)
        except (BuildError, cl.Error):
            continue
        if report.all():
            return tuple(report[: len(global_size)].tolist())
    return None


def _suggested(
    queue: cl.CommandQueue, kernel: cl.Kernel, global_size: Size, offset: Size | None
) -> Size | None:
    """pyopencl does not wrap this extension."""
    pointer = ctypes.c_void_p
    find = ctypes.CDLL(cl._cl.__file__).clGetExtensionFunctionAddressForPlatform
    find.restype, find.argtypes = pointer, [pointer, ctypes.c_char_p]
    address = find(queue.device.platform.int_ptr, b"clGetKernelSuggestedLocalWorkSizeKHR")
    if not address:
        return None
    ask = ctypes.CFUNCTYPE(ctypes.c_int, pointer, pointer, ctypes.c_uint, *[pointer] * 3)(address)
    sides = ctypes.c_size_t * len(global_size)
    size, start = sides(), sides(*offset or ())
    failed = ask(queue.int_ptr, kernel.int_ptr, len(global_size), start, sides(*global_size), size)
    return None if failed or not all(size) else tuple(size)


def _reporting_copies(code: Code, signature: Sequence[Parameter]) -> Iterator[Code]:
    bare = strip_comments(code.text)
    heads = list(
        re.finditer(
            rf"((?:(?:{_ATTRIBUTE}|\b(?:__)?kernel\b|\bvoid\b)\s*){{2,8}})\b{code.name}\s*"
            rf"(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))\s*(?:{_ATTRIBUTE}\s*)*([{{;])",
            bare,
        )
    )
    text = code.text
    for head in reversed(heads):
        parameters = f"{head[2][:-1]}, {_PARAMETER})" if signature else f"({_PARAMETER})"
        rest = text[head.end(2) : head.end()] + (_REPORT if head[3] == "{" else "")
        text = text[: head.start(2)] + parameters + rest + text[head.end() :]
    if heads:
        yield replace(code, text=text)

    # Made by a macro, kept in a header or called by another kernel: wrap it instead.
    hints = " ".join(re.findall(_ATTRIBUTE, heads[-1][0])) if heads else ""
    if heads or not code.mentions(r"_hint|intel_reqd"):
        declared = [*map(_declaration, signature), _PARAMETER]
        passed = ", ".join(f"autotune_{parameter.index}" for parameter in signature)
        wrapper = (
            f"\n__kernel {hints} void autotune_wrapper({', '.join(declared)})"
            f" {{ {_REPORT} {code.name}({passed}); }}\n"
        )
        yield replace(code, text=code.text + wrapper, name="autotune_wrapper")


def _declaration(parameter: Parameter) -> str:
    if parameter.kind in ("buffer", "local"):
        return f"__{parameter.space} {parameter.type} *autotune_{parameter.index}"
    return f"{parameter.access} {parameter.type} autotune_{parameter.index}"
