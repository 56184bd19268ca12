"""What makes two runs the same run, so that one may go on from the other's trials."""

import hashlib
from types import CodeType

from autotune.code import digest_of
from autotune.measure.checker import Checker
from autotune.measure.session import Launch, Session
from autotune.opencl.arguments import Data
from autotune.settings import Settings
from autotune.survey import Survey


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
        (session.code.digest, sorted(session.code.macros.items())),
        (problem.global_size, problem.global_offset, problem.pad, problem.rtol, problem.atol),
        (
            dict(space.parameters),
            hashlib.sha256(space.sizes.tobytes() + space.keys.tobytes()).digest(),
        ),
        (first.build, first.global_size, [content(arg) for arg in first.args]),
        {index: content(data, working=False) for index, data in checker.given.items()},
        problem.reference if isinstance(problem.reference, tuple) else checker.observed,
        [_behaviour(getattr(function, "__code__", None)) for function in functions],
        (settings.cold, settings.timeout, settings.beyond_kernel_limit),
    )


def _behaviour(code: object) -> object:
    if not isinstance(code, CodeType):
        return sorted(map(repr, code)) if isinstance(code, frozenset) else code
    return code.co_code, code.co_names, [_behaviour(constant) for constant in code.co_consts]
