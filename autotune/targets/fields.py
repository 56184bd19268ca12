"""A problem's functions, from `--grid`, `--where`, `--define` and `--observe`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from autotune.errors import ProblemError
from autotune.kernel.signature import lanes
from autotune.opencl.arguments import Array
from autotune.targets.scope import Follower, Scope

# Whole numbers wrap as they do on the device, however they are grouped.
_SUMMARIES: dict[str, Callable[[Array], Any]] = {
    "sum": lambda a: a.sum(dtype=np.float64 if a.dtype.kind == "f" else a.dtype),
    "min": np.min,
    "max": np.max,
    "sorted": np.sort,
}


@dataclass(frozen=True)
class _Observer:
    summaries: tuple[tuple[str, int], ...]  # each with an argument's index

    def __call__(self, args: Sequence[Any]) -> list[Any]:
        return [_SUMMARIES[name](_numbers(args, index)) for name, index in self.summaries]


def parse_fields(
    scope: Scope, where: Sequence[str], defines: Sequence[str], observe: Sequence[str]
) -> dict[str, Any]:
    """Those fields of a Problem that the flags set."""
    conditions = [scope.parse(text, "--where") for text in where]
    macros = {name: scope.parse(text, "--define") for name, text in map(_definition, defines)}
    fields: dict[str, Any] = {"grid": scope.grid()}
    if where:
        fields["where"] = Follower(
            str(where), lambda c: all(_truth(scope.value(e, c), e.text) for e in conditions)
        )
    if defines:
        fields["defines"] = Follower(
            str(defines), lambda c: {name: scope.value(e, c) for name, e in macros.items()}
        )
    if observe:
        fields["observe"] = _Observer(tuple(map(_summary, observe)))
    return {name: value for name, value in fields.items() if value}


def _truth(value: Any, text: str) -> bool:
    if isinstance(value, tuple | str):
        raise ProblemError(
            f"--where {text!r} is no condition. Join several with `and`, and write a list of sizes "
            "as 'L in (32, 64)'."
        )
    return bool(value)


def _definition(text: str) -> tuple[str, str]:
    name, equals, expression = text.partition("=")
    if not equals:
        raise ProblemError(f"Write --define like BLOCK=L, not {text!r}.")
    return name.strip(), expression


def _summary(text: str) -> tuple[str, int]:
    if not (found := re.fullmatch(rf"\s*({'|'.join(_SUMMARIES)})\s*:\s*(\d+)\s*", text.lower())):
        raise ProblemError(
            f"Write --observe as one of {', '.join(_SUMMARIES)} and an argument's index from 0, "
            f"like sum:1, not {text!r}."
        )
    return found[1], int(found[2])


def _numbers(args: Sequence[Any], index: int) -> Array:
    if index >= len(args) or not isinstance(array := args[index], np.ndarray):
        buffers = [place for place, arg in enumerate(args) if isinstance(arg, np.ndarray)]
        raise ProblemError(f"--observe names argument {index}. Name one of the buffers: {buffers}.")
    parts, flat = lanes(array.dtype), np.ascontiguousarray(array).reshape(-1)
    columns = [np.ndarray(len(flat), kind, flat, at, flat.itemsize) for at, kind, _ in parts]
    return np.concatenate(columns)
