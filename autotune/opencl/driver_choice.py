"""The local size that the driver picks for a kernel when given none.

It may depend on the kernel. So where the driver cannot be asked, a copy of the kernel is launched
that reports its group's size and returns before its body runs. That copy takes as long to compile
as the kernel, so a probe with no body stands in where it is known to get the same size.
"""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from autotune.errors import BuildError, DriverError
from autotune.kernel.code import Code
from autotune.kernel.local_memory.presence import mentions_local
from autotune.kernel.probes import SIZE_PROBE, has_size_hints, with_size_probe, with_size_wrapper
from autotune.opencl import private
from autotune.opencl.builds import BuildInfo, compile_code
from autotune.opencl.devices import read_limits
from autotune.opencl.events import wait_for
from autotune.sizes import Size

_EXTENSION = "cl_khr_suggested_local_work_size"
# Within a plain kernel's own limit, these go by the global size alone.
_GO_BY_GLOBAL_SIZE = ("NVIDIA CUDA", "Portable Computing Language")


def with_probe(code: Code, device: cl.Device) -> Code | None:
    """The code with the reporting copy beside the kernel, which saves a build of its own."""
    needs_none = _EXTENSION in device.extensions or _body_is_ignored(code, device)
    return None if needs_none else with_size_probe(code)


def driver_choice(
    queue: cl.CommandQueue,
    code: Code,
    kernel: cl.Kernel,
    build: BuildInfo,
    args: Sequence[Any],
    bare_probe: cl.Kernel,
    global_size: Size,
    offset: Size | None,
) -> Size | None:
    """None if it cannot be found out. `args` are set on `kernel`; their memory is not touched."""
    if _EXTENSION in queue.device.extensions:
        return _suggested(queue, kernel, global_size, offset)

    def size_of(probe: cl.Kernel, own_args: Sequence[Any]) -> Size | None:
        if read_limits(probe, queue.device) != build.limits:
            return None  # the driver sees a different kernel
        report = np.array([0, 0, 0, 1], np.uint32)
        buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=report)
        for index, arg in enumerate([*own_args, buffer]):
            probe.set_arg(index, arg)
        wait_for([cl.enqueue_nd_range_kernel(queue, probe, global_size, None, offset)])
        cl.enqueue_copy(queue, report, buffer)
        return tuple(report[: len(global_size)].tolist()) if report.all() else None

    try:
        size = size_of(bare_probe, []) if _body_is_ignored(code, queue.device) else None
        if size and math.prod(size) <= build.limits.kernel_group:
            return size
        program: Any = kernel.program
        if SIZE_PROBE not in program.kernel_names.split(";"):
            if not (wrapped := with_size_wrapper(code, build.signature)):
                return None
            program = compile_code(queue.context, wrapped)
        return size_of(cl.Kernel(program, SIZE_PROBE), args)
    except (BuildError, DriverError, cl.Error):
        return None


def _body_is_ignored(code: Code, device: cl.Device) -> bool:
    if device.platform.name not in _GO_BY_GLOBAL_SIZE or has_size_hints(code):
        return False
    return not any(map(mentions_local, code.texts))


def _suggested(
    queue: cl.CommandQueue, kernel: cl.Kernel, global_size: Size, offset: Size | None
) -> Size | None:
    """pyopencl does not wrap this extension."""
    pointer = ctypes.c_void_p
    find = ctypes.CDLL(private.loader()).clGetExtensionFunctionAddressForPlatform
    find.restype, find.argtypes = pointer, [pointer, ctypes.c_char_p]
    address = find(queue.device.platform.int_ptr, b"clGetKernelSuggestedLocalWorkSizeKHR")
    if not address:
        return None
    ask = ctypes.CFUNCTYPE(ctypes.c_int, pointer, pointer, ctypes.c_uint, *[pointer] * 3)(address)
    sides = ctypes.c_size_t * len(global_size)
    size, start = sides(), sides(*offset or ())
    failed = ask(queue.int_ptr, kernel.int_ptr, len(global_size), start, sides(*global_size), size)
    return None if failed or not all(size) else tuple(size)
