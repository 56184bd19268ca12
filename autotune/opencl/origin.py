"""Which code a `pyopencl.Kernel` was built from.

A kernel cannot always say: Intel's runtime forgets the options once the `Program` object is
collected, and a header may be edited after the build. So `Program.build` is wrapped to note
them on the source text, which pyopencl hands on to each kernel.
"""

import contextlib
import functools
import shlex
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyopencl as cl

from autotune.errors import ProblemError
from autotune.kernel import linking
from autotune.kernel.code import Code, Source
from autotune.kernel.inlining import inline_headers
from autotune.opencl import private

_IMPORTED_AT = time.time()


class _NotedSource(str):
    code: Code
    devices: list[cl.Device]

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


def watch_builds() -> None:
    cl.Program.build = _followed_by(cl.Program.build, _note_build)  # type: ignore[method-assign]
    cl.Program.compile = _followed_by(cl.Program.compile, _note_compile)  # type: ignore[method-assign]
    cl.Program.all_kernels = _followed_by(cl.Program.all_kernels, _note_kernels)  # type: ignore[method-assign]
    cl.link_program = _followed_by(cl.link_program, _note_link)


def _followed_by(function: Callable[..., Any], note: Callable[..., None]) -> Any:
    """`note` is given the result, and then the same arguments."""

    @functools.wraps(function)
    def noting(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        # Whatever goes wrong here must not fail the application's build.
        with contextlib.suppress(Exception):
            note(result, *args, **kwargs)
        return result

    return noting


def _note_build(program: cl.Program, _: object, options: Any = None, *__: Any, **___: Any) -> None:
    _note_compile(program, program, options)


def _note_compile(
    program: cl.Program, _: object, options: Any = None, devices: Any = None, headers: Any = None
) -> None:
    if source := private.program_source(program):
        texts = {name: _text(private.program_source(each) or "") for name, each in headers or ()}
        text = inline_headers(_text(source), texts) if texts else _text(source)
        _note(program, _text(source), Code.of(text, _words(options)))


def _note_link(
    program: cl.Program, context: object, programs: Any, options: Any = None, devices: Any = None
) -> None:
    sources = list(map(private.program_source, programs))
    codes = [source.code for source in sources if isinstance(source, _NotedSource)]
    if len(codes) == len(sources):
        _note(program, codes[0].text, linking.link(codes, _words(options)))


def _note_kernels(kernels: list[cl.Kernel], program: cl.Program) -> None:
    for kernel in kernels:
        private.hand_on_source(program, kernel)


def _note(program: cl.Program, text: str, code: Code) -> None:
    noted = _NotedSource(text)
    noted.code, noted.devices = code, list(program.devices)
    private.replace_source(program, noted)


def _words(options: Any) -> list[str]:
    return list(map(_text, shlex.split(options) if isinstance(options, str) else options or ()))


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
    return linking.kernel_of(code, kernel.function_name)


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
    code = Code.as_built(text, [str(options)], Path())
    if any(path.stat().st_mtime > _IMPORTED_AT for path in code.header_paths()):
        raise ProblemError(
            f"A header of {name} may have changed since it was built. Build it again."
        )
    return code


def _text(value: str | bytes) -> str:
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else value
