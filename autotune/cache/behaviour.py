"""Naming what the user's functions and tolerances do, the same in every process."""

import contextlib
import dataclasses
import hashlib
from collections.abc import Mapping
from types import CodeType, FunctionType

import numpy as np

from autotune.kernel.code import digest_of
from autotune.problem import Problem


def comparison_of(problem: Problem) -> str:
    """A digest of how its output is compared; empty for all of it, with the usual tolerances."""
    given = problem.reference if isinstance(problem.reference, Mapping) else {}
    exempt = sorted(index for index, array in given.items() if array is None)
    if not (problem.observe or exempt or (problem.rtol, problem.atol) != (None, None)):
        return ""
    return digest_of(behaviour_of(problem.observe), exempt, problem.rtol, problem.atol)[:12]


def behaviour_of(function: object) -> object:
    """Its code, and the numbers and text that it takes from around it."""
    if not isinstance(function, FunctionType):
        return repr(function) if dataclasses.is_dataclass(function) else None
    outside = [
        *(function.__defaults__ or ()),
        *map(function.__globals__.get, function.__code__.co_names),
    ]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # not yet assigned
            outside.append(cell.cell_contents)
    return plain_form(function.__code__), [
        v for v in outside if isinstance(v, int | float | str | np.generic)
    ]


def plain_form(value: object) -> object:
    """A form whose text says all, and is the same in every process."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, plain_form(value.co_consts)
    if isinstance(value, np.ndarray):
        return hashlib.sha256(value.tobytes()).digest()
    if isinstance(value, dict | list | tuple):
        return [plain_form(item) for item in (value.items() if isinstance(value, dict) else value)]
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value
