"""Compiling a kernel, and what the build reports."""

import contextlib
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pyopencl as cl

from autotune.errors import BuildError, ProblemError
from autotune.kernel.code import Code
from autotune.kernel.probes import SIZE_PROBE, TYPE_PROBE, with_type_probe, without_sampler_typedefs
from autotune.kernel.signature import ArgInfo, DType
from autotune.opencl import private
from autotune.opencl.devices import read_limits
from autotune.opencl.events import wait_for
from autotune.space.limits import Limits
from autotune.worker import system

_ARG_INFO = "-cl-kernel-arg-info"
_ONE_AT_A_TIME = threading.Lock()  # threads share the working directory


@dataclass(frozen=True)
class BuildInfo:
    limits: Limits
    signature: tuple[ArgInfo, ...]


def compile_code(context: cl.Context, code: Code, binary: bytes | None = None) -> cl.Program:
    if binary or not (code.linked or code.link_flags):
        return _compile(context, code, cl.Program.build, binary)
    units = [_compile(context, unit, cl.Program.compile) for unit in (code, *code.linked)]
    # PoCL drops the argument names unless the linker is told too. Others refuse that option.
    try:
        link: Any = cl.link_program
        return cast(
            cl.Program, link(context, units, [*code.link_flags, *[_ARG_INFO] * is_pocl(context)])
        )
    except cl.Error as error:
        raise BuildError(f"{code.name} does not link. Correct its sources:\n{error}") from None


def _compile(
    context: cl.Context, code: Code, step: Callable[..., cl.Program], binary: bytes | None = None
) -> cl.Program:
    device = context.devices[0]
    if is_pocl(context):  # it knows a sampler only by the spelling of its type, and else crashes
        code = without_sampler_typedefs(code)
    # pyopencl's own binary cache loses the argument names on some drivers.
    program = private.uncached_program(context, binary or code.text)
    with _ONE_AT_A_TIME, _include_options(code) as includes:
        macros = [f"-D{name}={value}" for name, value in code.macros.items()]
        try:
            return step(cl.Program(program), [*code.flags, *macros, *includes, _ARG_INFO])
        except cl.Error as error:
            log = str(program.get_build_info(device, cl.program_build_info.LOG)).strip("\0\n ")
            # Drivers name their own temporary copy of the source.
            name = code.file or "source"
            log = re.sub(r"\S*(?:tempfile_\w+\.cl|<kernel>|input\.cl)(?=:\d)", lambda _: name, log)
            raise BuildError(
                f"{code.file or code.name} does not build. Correct the source or its options:\n"
                f"{log or error}"
            ) from None


def is_pocl(context: cl.Context) -> bool:
    return context.devices[0].platform.name == "Portable Computing Language"


def find_kernel(program: cl.Program, name: str) -> cl.Kernel:
    names = [name for name in program.kernel_names.split(";") if name not in ("", SIZE_PROBE)]
    if name not in names:
        raise ProblemError(f"There is no kernel {name}. Name one of: {', '.join(names) or 'none'}.")
    return cl.Kernel(program, name)


def read_build(kernel: cl.Kernel, device: cl.Device) -> BuildInfo:
    signature = tuple(_arg_info(kernel, index) for index in range(kernel.num_args))
    return BuildInfo(read_limits(kernel, device), signature)


def resolve_type(queue: cl.CommandQueue, code: Code, type_name: str) -> DType | None:
    """Ask the compiler what a typedef stands for. None for a struct."""
    try:
        probe = cl.Kernel(compile_code(queue.context, with_type_probe(code, type_name)), TYPE_PROBE)
    except BuildError:
        return None
    values, size = np.zeros(256, np.uint8), np.zeros(1, np.int32)
    buffers = [cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, a.nbytes) for a in (values, size)]
    for index, buffer in enumerate(buffers):
        probe.set_arg(index, buffer)
    wait_for([cl.enqueue_nd_range_kernel(queue, probe, (1,), (1,))])
    cl.enqueue_copy(queue, values, buffers[0])
    cl.enqueue_copy(queue, size, buffers[1])
    width = int(size[0])
    for base in map(np.dtype, ("f2", "f4", "f8")):
        if base.itemsize <= width and values.view(base)[0] == 0.5:
            count = width // base.itemsize
            return base if count == 1 else np.dtype([("s", base, (count,))])
    kind = "u" if values[width : 2 * width].any() else "i"
    return np.dtype(f"{kind}{width}") if width <= 8 else None


def _arg_info(kernel: cl.Kernel, index: int) -> ArgInfo:
    def ask(what: str) -> Any:
        return kernel.get_arg_info(index, getattr(cl.kernel_arg_info, what))

    def qualifier(which: str) -> str:
        names = getattr(cl, f"kernel_arg_{which}_qualifier")
        return str(names.to_string(ask(f"{which.upper()}_QUALIFIER"))).lower()

    type_name, space = ask("TYPE_NAME").strip("\0 "), qualifier("address")
    kind: Any = "value"
    if type_name.endswith("*"):
        kind = "local" if space == "local" else "buffer"
    elif type_name == "sampler_t":
        kind = "sampler"
    elif space == "global" or re.fullmatch(r"image\dd\w*_t", type_name):
        kind = "image"
    access = qualifier("access") if kind == "image" else ""
    if kind == "buffer" and ask("TYPE_QUALIFIER") & cl.kernel_arg_type_qualifier.CONST:
        access = "read_only"
    return ArgInfo(index, ask("NAME"), type_name.removesuffix("*").strip(), space, kind, access)


@contextlib.contextmanager
def _include_options(code: Code) -> Iterator[list[str]]:
    """Also moves to the code's own working directory, which drivers search for headers."""
    with contextlib.ExitStack() as stack:
        options = []
        if code.include_dirs:
            with contextlib.suppress(OSError):  # a folder that is gone holds no header
                os.chdir(code.include_dirs[0])
            stack.callback(os.chdir, tempfile.gettempdir())  # compilers fail in a deleted folder
        for folder in code.include_dirs[1:]:
            options += ["-I", stack.enter_context(system.as_option(folder))]
        yield options
