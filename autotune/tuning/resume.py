"""What makes two runs the same run, so that one may go on from the other's trials."""

import contextlib
import hashlib
from types import CodeType, FunctionType

import numpy as np

from autotune.checks.reference import Checker
from autotune.kernel.code import digest_of
from autotune.opencl.arguments import Data
from autotune.tuning.settings import Settings
from autotune.tuning.setup import Survey
from autotune.worker.session import Launch, Session


def run_digest(
    session: Session, survey: Survey, settings: Settings, first: Launch, checker: Checker
) -> str:
    """Arrays count by the fingerprint that the device takes of them anyway."""

    def content(value: object, working: bool = True) -> object:
        if not isinstance(value, Data):
            return value
        return session.fingerprints[session.slot(value, working)], value.array.dtype, value.image

    problem, space = session.problem, survey.space
    functions = [problem.observe, problem.grid, problem.defines]
    functions += [problem.args] if callable(problem.args) else filter(callable, problem.args)
    device = session.device
    return digest_of(
        (device.name, device.platform, device.driver, device.compute_units),
        session.code.identity,
        (problem.global_size, problem.global_offset, problem.pad, problem.rtol, problem.atol),
        (
            dict(space.parameters),
            hashlib.sha256(space.sizes.tobytes() + space.keys.tobytes()).digest(),
        ),
        (first.build, first.global_size, [content(arg) for arg in first.args]),
        {index: content(data, working=False) for index, data in checker.given.items()},
        problem.reference if isinstance(problem.reference, tuple) else _plain(checker.observed),
        [_behaviour(function) for function in functions],
        (settings.cold, settings.timeout, settings.beyond_kernel_limit),
    )


def _behaviour(function: object) -> object:
    """Its code, and the numbers and text that it takes from around it."""
    if not isinstance(function, FunctionType):
        return None
    outside = [
        *(function.__defaults__ or ()),
        *map(function.__globals__.get, function.__code__.co_names),
    ]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # not yet assigned
            outside.append(cell.cell_contents)
    return _plain(function.__code__), [
        v for v in outside if isinstance(v, int | float | str | np.generic)
    ]


def _plain(value: object) -> object:
    """A form whose text says all, and is the same in every process."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _plain(value.co_consts)
    if isinstance(value, np.ndarray):
        return hashlib.sha256(value.tobytes()).digest()
    if isinstance(value, dict | list | tuple):
        return [_plain(item) for item in (value.items() if isinstance(value, dict) else value)]
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value
