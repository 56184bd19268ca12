"""The local size that the driver picks for a kernel when given none.

It depends on the kernel. So where the driver cannot be asked, a copy of the kernel is launched
that reports its group's size and returns before its body runs.
"""

import ctypes
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyopencl as cl

from autotune.errors import BuildError
from autotune.kernel.code import ATTRIBUTE, Code, strip_comments
from autotune.opencl.builds import BuildInfo, compile_code
from autotune.opencl.devices import read_limits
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
_PROBE = "autotune_probe"
_EXTENSION = "cl_khr_suggested_local_work_size"


def with_probe(code: Code, device: cl.Device) -> Code | None:
    """The code with the reporting copy beside the kernel, which saves a build of its own."""
    head = _definition(code)
    if not head or _EXTENSION in device.extensions:
        return None
    bare, depth = strip_comments(code.text), 0
    for brace in re.compile("[{}]").finditer(bare, head.end() - 1):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            given = head[2][1:-1].strip()
            parameters = _PARAMETER if given in ("", "void") else f"{given}, {_PARAMETER}"
            rest, end = bare[head.end(2) : head.end()], brace.end()
            copy = f"\n{head[1]} {_PROBE}({parameters}){rest}{_REPORT}{bare[head.end() : end]}\n"
            return replace(code, text=code.text[:end] + copy + code.text[end:])
    return None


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
    if _EXTENSION in queue.device.extensions:
        return _suggested(queue, kernel, global_size, offset)
    try:
        program: Any = kernel.program
        if _PROBE not in program.kernel_names.split(";"):
            if not (wrapped := _with_wrapper(code, build.signature)):
                return None
            program = compile_code(queue.context, wrapped)
        probe = cl.Kernel(program, _PROBE)
        if read_limits(probe, queue.device) != build.limits:
            return None  # the driver sees a different kernel
        report = np.array([0, 0, 0, 1], np.uint32)
        buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=report)
        for index, arg in enumerate([*args, buffer]):
            probe.set_arg(index, arg)
        cl.enqueue_nd_range_kernel(queue, probe, global_size, None, offset)
        cl.enqueue_copy(queue, report, buffer)
    except (BuildError, cl.Error):
        return None
    return tuple(report[: len(global_size)].tolist()) if report.all() else None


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


def _definition(code: Code) -> re.Match[str] | None:
    """Groups: what stands before the name, and the parameter list. Ends at the opening brace."""
    pattern = (
        rf"((?:(?:{ATTRIBUTE}|\b(?:__)?kernel\b|\bvoid\b)\s*){{2,8}})\b{re.escape(code.name)}\s*"
        rf"(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))\s*(?:{ATTRIBUTE}\s*)*{{"
    )
    heads = list(re.finditer(pattern, strip_comments(code.text)))
    return heads[0] if len(heads) == 1 else None  # of several, only the compiler knows which counts


def _with_wrapper(code: Code, signature: Sequence[Parameter]) -> Code | None:
    """For a kernel that a macro makes or a header holds. Hints would not carry over."""
    if code.mentions(r"_hint|intel_reqd"):
        return None
    declared = ", ".join([*map(_declaration, signature), _PARAMETER])
    passed = ", ".join(f"autotune_{parameter.index}" for parameter in signature)
    wrapper = f"\n__kernel void {_PROBE}({declared}) {{ {_REPORT} {code.name}({passed}); }}\n"
    return replace(code, text=code.text + wrapper)


def _declaration(parameter: Parameter) -> str:
    if parameter.kind in ("buffer", "local"):
        return f"__{parameter.space} {parameter.type} *autotune_{parameter.index}"
    return f"{parameter.access} {parameter.type} autotune_{parameter.index}"
