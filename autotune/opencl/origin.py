"""Which code a `pyopencl.Kernel` was built from.

A kernel cannot always say: Intel's runtime forgets the options once the `Program` object is
collected, and a header may be edited after the build. So `Program.build` is wrapped to note
them on the source text, which pyopencl hands on to each kernel.
"""

import contextlib
import functools
import shlex
import time
from dataclasses import replace
from typing import Any

import pyopencl as cl

from autotune.errors import AutotuneError, ProblemError
from autotune.kernel.code import Code, Source
from autotune.opencl import private

_IMPORTED_AT = time.time()


class _NotedSource(str):
    code: Code
    devices: list[cl.Device]

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


def watch_builds() -> None:
    build, all_kernels = cl.Program.build, cl.Program.all_kernels

    @functools.wraps(build)
    def noting_build(self: Any, options: Any = None, *args: Any, **kwargs: Any) -> Any:
        program = build(self, options, *args, **kwargs)
        # Whatever goes wrong here must not fail the application's build.
        with contextlib.suppress(AutotuneError, OSError, cl.Error):
            if source := private.program_source(self):
                words = shlex.split(options) if isinstance(options, str) else options or ()
                noted = _NotedSource(_text(source))
                noted.code = Code.of(_text(source), [_text(word) for word in words])
                noted.devices = self.devices
                private.replace_source(self, noted)
        return program

    @functools.wraps(all_kernels)
    def noting_all_kernels(self: Any) -> Any:
        kernels = all_kernels(self)
        for kernel in kernels:
            private.hand_on_source(self, kernel)
        return kernels

    cl.Program.build = noting_build  # type: ignore[method-assign]
    cl.Program.all_kernels = noting_all_kernels  # type: ignore[method-assign]


def code_of(kernel: cl.Kernel | Source | Code) -> Code:
    if isinstance(kernel, Code):
        return kernel
    if isinstance(kernel, Source):
        return kernel.read()
    if not isinstance(kernel, cl.Kernel):
        raise ProblemError(
            "The kernel must be a pyopencl.Kernel or an autotune.Source, "
            f"but got {type(kernel).__name__}."
        )
    source = private.kernel_source(kernel)
    code = source.code if isinstance(source, _NotedSource) else _ask_driver(kernel, source)
    return replace(code, name=kernel.function_name)


def devices_of(kernel: cl.Kernel) -> list[cl.Device]:
    source = private.kernel_source(kernel)
    return source.devices if isinstance(source, _NotedSource) else list(kernel.context.devices)


def notes_of(kernel: cl.Kernel) -> dict[Any, Any]:
    """A place to remember things that all kernel objects of one build share."""
    source = private.kernel_source(kernel)
    holder = source if isinstance(source, _NotedSource) else kernel
    return vars(holder).setdefault("_autotune_notes", {})  # type: ignore[no-any-return]


def _ask_driver(kernel: cl.Kernel, source: str | bytes | None) -> Code:
    """For a kernel that was built before this package was imported, or has no note."""
    name = kernel.function_name
    try:
        program: Any = kernel.program
        text = _text(source) if source else private.without_cache_marker(program.source)
        options = program.get_build_info(program.devices[0], cl.program_build_info.OPTIONS)
    except cl.Error:
        raise ProblemError(
            f"The driver has forgotten how {name} was built. "
            "Build it from source, after importing autotune."
        ) from None
    if not text.strip():
        raise ProblemError(
            f"{name} comes from a binary, with no source. Build it from source and take it "
            f"as program.{name}, or pass an autotune.Source."
        )
    code = Code.of(text, [str(options)])
    if any(path.stat().st_mtime > _IMPORTED_AT for path in code.header_paths()):
        raise ProblemError(
            f"A header of {name} may have changed since it was built. Build it again."
        )
    return code


def _text(value: str | bytes) -> str:
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else value
