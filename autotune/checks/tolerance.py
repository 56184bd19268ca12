"""How close output must be, and where it first is not."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from autotune.errors import ProblemError
from autotune.kernel.signature import ArgInfo, DType, lanes
from autotune.opencl.arguments import Array, Data
from autotune.opencl.inspector import Lane
from autotune.problem import Problem

_DEFAULT_RTOL = {2: 4e-3, 4: 1e-4, 8: 1e-9}  # by the size of the float
_SHARE = 20  # of a typical change or of the spread, which an error must stay well below
_LEAST_ULPS = 8  # however narrow the spread
_ALIKE = 8  # two spreads within this factor
_WINDOWS, _WINDOW_BYTES = 8, 4096
_FEW_VALUES = 16


class Spread(NamedTuple):
    """How much some floats differ from each other: the interquartile range."""

    absolute: float
    relative: float  # to their median size

    @classmethod
    def of(cls, values: Array) -> "Spread | None":
        """None for too few different values to tell."""
        distinct = np.unique(values[np.isfinite(values)]).astype(float)
        if len(distinct) < _FEW_VALUES:
            return None
        low, middle, high = (distinct[len(distinct) * quarter // 4] for quarter in (1, 2, 3))
        return cls(high - low, (high - low) / abs(middle) if middle else math.inf)

    def resembles(self, other: "Spread") -> bool:
        return any(b / _ALIKE < a < b * _ALIKE for a, b in zip(self, other, strict=True))


@dataclass(frozen=True)
class Allowance:
    """What tolerances are made from, besides the expected values themselves."""

    rtol: float | None = None  # the user's
    atol: float | None = None
    inputs: tuple[Spread, ...] = ()  # of the buffers of floats
    floor: float = 0.0  # for a sum that cancels
    float_bytes: int | None = None  # of the floats behind an observed value

    @classmethod
    def of(cls, problem: Problem, buffers: Iterable[Data]) -> "Allowance":
        spreads = (Spread.of(float_sample(data)) for data in buffers)
        return cls(problem.rtol, problem.atol, tuple(filter(None, spreads)))


def sample(raw: Array, windows: Sequence[tuple[int, int]]) -> Array:
    return np.concatenate([raw[start:stop] for start, stop in windows])


def float_sample(data: Data) -> Array:
    """Some of a buffer's numbers; none unless all are floats of one type."""
    types = {kind for _, kind, _ in lanes(data.array.dtype)}
    if len(types) != 1 or (dtype := types.pop()).kind != "f":
        return np.zeros(0, np.uint8)
    return sample(data.raw, sample_windows(data.raw.nbytes, dtype.itemsize)).view(dtype)


def sample_windows(size: int, record_bytes: int) -> list[tuple[int, int]]:
    """A few byte ranges of whole records, spread over a buffer."""
    records, span = size // record_bytes, max(1, _WINDOW_BYTES // record_bytes)
    if records <= _WINDOWS * span:
        return [(0, size)]
    starts = np.linspace(0, records - span, _WINDOWS).astype(int).tolist()
    return [(start * record_bytes, (start + span) * record_bytes) for start in starts]


def plan_lanes(
    dtype: DType, expected: Array, initial: Array | None, allowance: Allowance
) -> list[Lane]:
    """Tolerances for each field, from a sample of the bytes before and after a right launch."""
    planned = []
    for offset, kind, path in lanes(dtype):
        lane = Lane(offset, kind, path)
        if kind.kind == "f":
            after = _numbers(expected, dtype, lane)
            before = after if initial is None else _numbers(initial, dtype, lane)
            rtol, atol = allowance.rtol, allowance.atol
            rtol = _relative(after, before, allowance) if rtol is None else rtol
            atol = max(rtol * _magnitude(after), allowance.floor) if atol is None else atol
            lane = Lane(offset, kind, path, float(rtol), float(atol))
        planned.append(lane)
    return planned


def _relative(after: Array, before: Array, allowance: Allowance) -> float:
    """The default, tightened where it would hide all that the data can show."""
    size = min(allowance.float_bytes or after.itemsize, 8)
    rtol, ulp = _DEFAULT_RTOL[size], float(np.finfo(f"f{size}").eps)
    # Small differences on a large offset. A long sum narrows the spread too, but also rounds more,
    # so the spread must come from an input.
    spread = Spread.of(after)
    if spread and any(map(spread.resembles, allowance.inputs)):
        rtol = min(rtol, max(spread.relative / _SHARE, _LEAST_ULPS * ulp))
    # A small update in place, or skipping the update would pass.
    with np.errstate(all="ignore"):
        change = np.abs((after.astype(float) - before) / after)
    change = np.sort(change[np.isfinite(change) & (change > 0)])
    return min(rtol, max(change[len(change) // 2] / _SHARE, 2 * ulp)) if len(change) else rtol


def _magnitude(values: Array) -> float:
    """A typical small value: a sum that cancels is only as exact as its terms.

    Each value counts once, so that a common marker such as FLT_MAX cannot hide every error.
    """
    sizes = np.unique(np.abs(values[np.isfinite(values) & (values != 0)]))
    return float(sizes[len(sizes) // 4]) if len(sizes) >= _FEW_VALUES else 0.0


def first_difference(
    got: Array, want: Array, dtype: DType, plan: Sequence[Lane], start: int = 0
) -> str | None:
    """Describe the first record of these bytes that is not close enough."""
    found = []
    for lane in plan:
        a, b = _numbers(got, dtype, lane), _numbers(want, dtype, lane)
        with np.errstate(all="ignore"):
            close = np.isclose(a, b, lane.rtol, lane.atol, True) if a.dtype.kind == "f" else a == b
        if not close.all():
            at = int(close.argmin())
            found.append((at, f"index {start + at}{lane.path} is {a[at]!s}, expected {b[at]!s}"))
    return min(found, key=lambda pair: pair[0])[1] if found else None


def parts_of(value: Any) -> list[Any]:
    """The numbers and arrays in a value of `observe`, which may nest in tuples, lists and dicts."""
    if isinstance(value, Mapping):
        value = [value[key] for key in sorted(value, key=str)]
    return (
        [p for item in value for p in parts_of(item)]
        if isinstance(value, tuple | list)
        else [value]
    )


def value_difference(
    got: Any, want: Any, allowance: Allowance, floors: Mapping[int, float]
) -> str | None:
    """Compare what `observe` returned. `floors` go by the place among its parts."""
    ours, theirs = parts_of(got), parts_of(want)
    if len(ours) != len(theirs):  # such as a list against an array
        ours, theirs = (
            [np.concatenate([np.ravel(p) for p in side or [()]])] for side in (ours, theirs)
        )
    for place, pair in enumerate(zip(ours, theirs, strict=True)):
        if found := _part_difference(*pair, replace(allowance, floor=floors.get(place, 0.0))):
            return found
    return None


def _part_difference(got: Any, want: Any, allowance: Allowance) -> str | None:
    a, b = np.asarray(got), np.asarray(want)
    if a.size != b.size:
        return f"has {a.size} values, expected {b.size}"
    if a.dtype.hasobject or a.dtype.kind in "US" or not a.size:
        return None if np.array_equal(a, b) else f"is {got!r:.40}, expected {want!r:.40}"
    dtype = np.result_type(a, b)
    a, b = (Data(side.astype(dtype, copy=False)).raw for side in (a, b))
    found = first_difference(a, b, dtype, plan_lanes(dtype, b, None, allowance))
    return found and found.removeprefix("index 0 " if len(a) == dtype.itemsize else "")


def laid_out_like(value: Any, given: Any, data: Data, info: ArgInfo) -> Data:
    """A reference array, laid out as the argument is."""
    expected = np.asarray(value.get() if hasattr(value, "base_data") else value)
    if isinstance(given, np.ndarray) and given is not data.array and expected.shape == given.shape:
        expected = expected.T  # in Fortran order, like the argument
    dtype = data.array.dtype
    parts = {kind for _, kind, _ in lanes(dtype)}
    if dtype.names and len(parts) == 1 and not expected.dtype.names:
        dtype = parts.pop()  # vectors, given as plain numbers
    size = data.array.nbytes
    if (
        expected.dtype.kind in "biufc"
        and not dtype.names
        and expected.size * dtype.itemsize == size
    ):
        with np.errstate(all="ignore"):
            cast = expected.astype(dtype, copy=False)
        if cast is expected or dtype.kind in "fc" or np.array_equal(cast, expected):
            return Data(cast)
    elif expected.nbytes == size and not expected.dtype.hasobject:
        return Data(expected)
    raise ProblemError(
        f"The reference for {info} must be {data.array.size} values of {data.array.dtype}, "
        f"but got {expected.size} of {expected.dtype}."
    )


def _numbers(raw: Array, dtype: DType, lane: Lane) -> Array:
    return np.ndarray(len(raw) // dtype.itemsize, lane.dtype, raw, lane.offset, dtype.itemsize)
