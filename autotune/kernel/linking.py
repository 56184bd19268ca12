"""Programs that are compiled in several units and then linked."""

from collections.abc import Sequence
from dataclasses import replace

from autotune.kernel.code import Code
from autotune.kernel.text import find_definition

_LIBRARY_FLAGS = {"-create-library", "-enable-link-options"}


def link(inputs: Sequence[Code], flags: Sequence[str]) -> Code:
    """An input may itself be a library that was linked."""
    first, *others = (unit for code in inputs for unit in _units_of(code))
    every = [*(flag for code in inputs for flag in code.link_flags), *flags]
    kept = tuple(flag for flag in every if flag not in _LIBRARY_FLAGS)
    return replace(first, linked=tuple(others), link_flags=kept)


def kernel_of(code: Code, name: str) -> Code:
    """The program's code as that of one kernel, whose own unit comes first."""
    if not code.linked:
        return replace(code, name=name)
    first, *others = sorted(_units_of(code), key=lambda unit: not _defines(unit, name))
    return replace(first, name=name, linked=tuple(others), link_flags=code.link_flags)


def _units_of(code: Code) -> list[Code]:
    return [replace(code, linked=(), link_flags=()), *code.linked]


def _defines(unit: Code, kernel: str) -> bool:
    return any(find_definition(text, kernel) for text in (unit.text, *unit.headers))
