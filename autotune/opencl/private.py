"""Every private name of pyopencl that the package relies on. Check these against a new release."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

CORE: Any = cl._cl  # the code that pyopencl generates for `kernel(...)` launches through this

# In the user's cache folder
CACHED_BINARIES, CACHED_SOURCE = "pyopencl/pyopencl-compiler-cache-*/*/binary", "source.cl"

_CACHE_MARKER = re.compile(r"\n\n__constant int pyopencl_defeat_cache_\w+ = 0;$")


def loader() -> str:
    """A library in which OpenCL's own functions are found. On Windows the wheel brings one."""
    bundled = Path(cl.__file__).parents[1].glob("pyopencl.libs/opencl*.dll")
    return str(next(bundled, "OpenCL.dll") if sys.platform == "win32" else CORE.__file__)


def uncached_program(context: cl.Context, code: str | bytes) -> Any:
    """From source text or a binary, around pyopencl's binary cache."""
    if isinstance(code, bytes):
        return CORE._Program(context, context.devices[:1], [code])
    return CORE._Program(context, code)


def program_source(program: cl.Program) -> str | bytes | None:
    return vars(program).get("_source")


def replace_source(program: Any, source: str) -> None:
    """pyopencl hands this very object on to each kernel."""
    program._source = source


def hand_on_source(program: cl.Program, kernel: cl.Kernel) -> None:
    """For a kernel that pyopencl made in a way that does not."""
    vars(kernel)["_autotune_source"] = program_source(program)


def kernel_source(kernel: Any) -> str | bytes | None:
    try:
        source: str | bytes | None = kernel._source
    except TypeError:  # from a binary, clone() or all_kernels()
        source = vars(kernel).get("_autotune_source")
    return source


def without_cache_marker(source: str) -> str:
    """pyopencl appends a random declaration to the source that it gives to some drivers."""
    return _CACHE_MARKER.sub("", source)


def _one(index: int, value: Any = None) -> Iterable[tuple[int, Any]]:
    return [(index, value)]


def _several(flat: tuple[Any, ...]) -> Iterable[tuple[int, Any]]:
    return zip(flat[::2], flat[1::2], strict=True)


def _packed(flat: tuple[Any, ...]) -> Iterator[tuple[int, bytes]]:
    for index, code, value in zip(flat[::3], flat[1::3], flat[2::3], strict=True):
        yield index, np.array(value).astype(code.decode()).tobytes()


# The methods of Kernel that set arguments, and how to read (index, value) from a call of each.
ARGUMENT_SETTERS: dict[str, Callable[..., Iterable[tuple[int, Any]]]] = {
    "set_arg": _one,
    "_set_arg_buf": _one,
    "_set_arg_svm": _one,
    "_set_arg_null": _one,
    "_set_arg_multi": _several,
    "_set_arg_buf_multi": _several,
    "_set_arg_buf_pack_multi": _packed,
}
