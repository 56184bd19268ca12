"""What the user asked for, validated once."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, TypeVar

import numpy as np
import pyopencl as cl

from autotune.candidate import Candidate, Value
from autotune.errors import AutotuneError, ProblemError
from autotune.kernel.code import Code, Source
from autotune.sizes import Size, as_size, divides, round_up

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Problem:
    """A kernel, a global size and arguments to tune with. See docs/problems.md."""

    kernel: cl.Kernel | Source | Code
    global_size: Any
    args: Sequence[Any] | Callable[[Candidate], Sequence[Any]] = field(default=(), repr=False)
    _: KW_ONLY
    reference: Any = field(default=None, repr=False)
    observe: Callable[[list[Any]], Any] | None = None
    where: Callable[[Candidate], Any] | None = None
    pad: Any = False
    split: bool = False
    grid: Callable[[Candidate], Any] | None = None
    parameters: Mapping[str, Sequence[Value]] = field(default_factory=dict)
    defines: Callable[[Candidate], Mapping[str, Value]] | None = None
    global_offset: Any = None
    local_sizes: Iterable[Any] | None = None
    rtol: float | None = None
    atol: float | None = None
    bytes_moved: int | None = None
    task: str | None = None

    def __post_init__(self) -> None:
        def settle(name: str, value: object) -> None:
            object.__setattr__(self, name, value)

        if not isinstance(self.kernel, cl.Kernel | Source | Code):
            _refuse("kernel", "a pyopencl.Kernel or an autotune.Source", self.kernel)
        settle("global_size", as_size(self.global_size, "global size"))
        if not (callable(self.args) or isinstance(self.args, list | tuple)):
            _refuse("args", "a list with one item per kernel argument", self.args)
        for name in ("observe", "where", "grid", "defines"):
            if not (getattr(self, name) is None or callable(getattr(self, name))):
                _refuse(name, "a function", getattr(self, name))
        for name in ("rtol", "atol", "bytes_moved"):
            value = getattr(self, name)
            if not (value is None or (isinstance(value, int | float | np.number) and value >= 0)):
                _refuse(name, "a number from 0 up", value)
        pad = self.pad if isinstance(self.pad, Iterable) else [self.pad] * len(self.global_size)
        settle("pad", self._per_axis(tuple(map(bool, pad)), "pad"))
        if self.split and (any(self.pad) or self.follows_size):
            raise ProblemError(
                "A split launch has no `pad` or `grid`, and its arguments and macros cannot "
                "follow the local size. Leave out either those or `split`."
            )
        if self.global_offset is not None:
            offset = as_size(self.global_offset, "global offset", least=0)
            settle("global_offset", self._per_axis(offset, "global_offset"))
        if self.local_sizes is not None:
            settle(
                "local_sizes",
                [c.local_size for c in self.candidates(self.local_sizes, "local_sizes")],
            )
        if not isinstance(self.parameters, Mapping):
            _refuse("parameters", 'a dict such as {"TILE": [1, 2, 4]}', self.parameters)
        settle("parameters", {name: _choices(name, v) for name, v in self.parameters.items()})
        is_value = self.observe and isinstance(self.reference, float | np.generic | np.ndarray)
        if not (self.reference is None or is_value or isinstance(self.reference, Mapping)):
            if isinstance(self.reference, np.ndarray) and self.reference.size > 3:
                _refuse("reference", "a local size or {argument index: array}", self.reference)
            settle("reference", self.local_size(self.reference, "reference local size"))

    def candidates(self, values: Any, what: str) -> list[Candidate]:
        if not isinstance(values, Iterable):
            _refuse(what, "a list of local sizes", values)
        return [
            v if isinstance(v, Candidate) else Candidate(self.local_size(v, "local size"))
            for v in values
        ]

    def local_size(self, value: Any, what: str) -> Size:
        return self._per_axis(as_size(value, what), f"The {what}")

    def _per_axis(self, values: tuple[T, ...], what: str) -> tuple[T, ...]:
        if len(values) != len(self.global_size):
            raise ProblemError(
                f"{what} needs one value for each of the {len(self.global_size)} axes of the "
                f"global size, but got {values}."
            )
        return values

    @property
    def reference_size(self) -> Size | None:
        """The local size that the user named as right."""
        return self.reference if isinstance(self.reference, tuple) else None

    @property
    def has_reference_values(self) -> bool:
        """The user said what the output is, rather than which size gives it."""
        return not isinstance(self.reference, tuple | None)

    @property
    def has_several_builds(self) -> bool:
        return bool(self.parameters or self.defines)

    @property
    def limits_sizes(self) -> bool:
        return bool(self.where) or self.local_sizes is not None

    @property
    def follows_size(self) -> bool:
        """More than the local size changes with the candidate, so `None` cannot be launched."""
        return bool(self.grid or self.defines or callable(self.args)) or any(
            map(callable, self.args)  # type: ignore[arg-type]
        )

    def allows(self, candidate: Candidate) -> bool:
        return self.where is None or bool(call(self.where, "where", candidate))

    def grid_for(self, candidate: Candidate) -> Size:
        """The global size before any padding."""
        size = self.global_size
        if self.grid:
            size = as_size(call(self.grid, "grid", candidate), f"result of grid for {candidate}")
        return self._per_axis(size, "The result of grid")

    def divides_grid(self, candidate: Candidate) -> bool:
        """The same as validating the launch size, but quick enough for a million candidates."""
        if not any(self.pad) and self.grid:
            whole = call(self.grid, "grid", candidate)
            if type(whole) is tuple and len(whole) == len(self.pad) and type(whole[0]) is int:
                return 0 not in whole and divides(candidate.local_size, whole)
        return divides(candidate.local_size, self.launch_size(candidate))

    def covered_by(self, candidate: Candidate) -> Size:
        """The global size that this local size must divide, which for a split launch is itself."""
        return candidate.local_size if self.split else self.launch_size(candidate)

    def pads(self, candidate: Candidate) -> bool:
        """The global size must be rounded up for this candidate."""
        if candidate.is_default or not any(self.pad):
            return False
        return not divides(candidate.local_size, self.grid_for(candidate))

    def launch_size(self, candidate: Candidate) -> Size:
        return round_up(self.grid_for(candidate), candidate.local_size, self.pad)

    def args_for(self, candidate: Candidate, only: Sequence[int] | None = None) -> list[Any]:
        """The arguments, or `only` those at some indexes, with functions called."""
        args = call(self.args, "args", candidate) if callable(self.args) else self.args
        if not isinstance(args, list | tuple):
            _refuse("The result of args", "a list", args)
        chosen = args if only is None else [args[index] for index in only if index < len(args)]
        return [call(arg, "args", candidate) if callable(arg) else arg for arg in chosen]

    def macros_for(self, candidate: Candidate) -> dict[str, str]:
        defined = call(self.defines, "defines", candidate) if self.defines else {}
        if not isinstance(defined, Mapping):
            _refuse("The result of defines", 'a dict such as {"BLOCK": 64}', defined)
        macros = {**candidate.parameters, **defined}
        return {name: str(_macro_value(name, value)) for name, value in macros.items()}


def call(function: Callable[[Any], T], name: str, argument: Any) -> T:
    """Run one of the user's functions, and say which one failed."""
    try:
        return function(argument)
    except AutotuneError:
        raise
    except Exception as error:
        given = f" for {argument}" if isinstance(argument, Candidate) else ""
        raise ProblemError(
            f"The problem's `{name}` function raised {error!r}{given}. Correct that function."
        ) from error


def _refuse(name: str, wanted: str, value: object) -> None:
    raise ProblemError(f"{name} must be {wanted}, but got {value!r:.80}.")


def _choices(name: str, values: Any) -> list[Value]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        _refuse(f"Parameter {name}", "a list of values", values)
    choices = list(dict.fromkeys(_macro_value(name, value) for value in values))
    if not choices:
        _refuse(f"Parameter {name}", "a list of at least one value", values)
    return choices


def _macro_value(name: str, value: Any) -> Value:
    """Macros become compiler options, so neither part may smuggle in another option."""
    if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
        _refuse("A macro's name", "a C identifier", name)
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float) and math.isfinite(value):
        return value
    if not (isinstance(value, str) and re.fullmatch(r"""[^\s"'\\]+""", value)):
        _refuse(f"A value of {name}", "a number, or text without spaces or quotes", value)
    return str(value)
