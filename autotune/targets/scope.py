"""What the names in a command's expressions stand for, at one global size."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from autotune.candidate import Candidate, Value
from autotune.errors import ProblemError
from autotune.sizes import Size
from autotune.targets.expressions import Expression, parse


@dataclass(frozen=True)
class Follower:
    """A function of the candidate. Its `repr` says all about it, so that a run can be resumed."""

    text: str
    function: Callable[[Candidate], Any] = field(repr=False)

    def __call__(self, candidate: Candidate) -> Any:
        return self.function(candidate)


class Scope:
    def __init__(
        self, global_size: Size, parameters: Mapping[str, Sequence[Value]], grid: str | None
    ) -> None:
        axes = "XYZ"[: len(global_size)]
        self._global_size, self._local_names = global_size, [f"L{axis}" for axis in axes]
        self.fixed = dict(zip(axes, global_size, strict=True)) | {"N": math.prod(global_size)}
        self._names = list(dict.fromkeys([*self.fixed, *self._local_names, "L", *parameters]))
        self._grid = None if grid is None else parse(grid, "--grid", self._names)

    def parse(self, text: str, option: str) -> Expression:
        return parse(text, option, [*self._names, "GROUPS"])

    def follows_size(self, expression: Expression) -> bool:
        return not expression.names <= self.fixed.keys()

    def value(self, expression: Expression, candidate: Candidate) -> Any:
        local = candidate.local_size
        values = dict(zip(self._local_names, local, strict=True)) | {"L": math.prod(local)}
        values = {**values, **candidate.parameters, **self.fixed}
        if "GROUPS" in expression.names - candidate.parameters.keys():
            whole = self._grid_for(candidate) if self._grid else self._global_size
            values["GROUPS"] = math.prod(-(-a // b) for a, b in zip(whole, local, strict=True))
        return expression(values)

    def grid(self) -> Follower | None:
        return Follower(self._grid.text, self._grid_for) if self._grid else None

    def _grid_for(self, candidate: Candidate) -> Size:
        assert self._grid
        value = self.value(self._grid, candidate)
        sides = value if isinstance(value, tuple) else (value,)
        if len(sides) != len(self._global_size) or not all(type(side) is int for side in sides):
            raise ProblemError(
                f"--grid must give {len(self._global_size)} whole number(s) with commas between "
                f"them, one for each axis of --global, but {self._grid.text!r} gives {value}."
            )
        return sides
