"""How close output must be, and where it first is not."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from autotune.errors import ProblemError
from autotune.kernel.signature import ArgInfo, DType, lanes
from autotune.opencl.arguments import Array, Data
from autotune.opencl.inspector import Lane

DEFAULT_RTOL = {2: 4e-3, 4: 1e-4, 8: 1e-9}  # by the size of the float
_WINDOWS, _WINDOW_BYTES = 8, 4096
_FEW_VALUES = 16


def sample_windows(size: int, record_bytes: int) -> list[tuple[int, int]]:
    """A few byte ranges of whole records, spread over a buffer."""
    records, span = size // record_bytes, max(1, _WINDOW_BYTES // record_bytes)
    if records <= _WINDOWS * span:
        return [(0, size)]
    starts = np.linspace(0, records - span, _WINDOWS).astype(int).tolist()
    return [(start * record_bytes, (start + span) * record_bytes) for start in starts]


def plan_lanes(
    dtype: DType, expected: Array, initial: Array | None, rtol: float | None, atol: float | None
) -> list[Lane]:
    """Tolerances for each field, from a sample of the bytes before and after a right launch."""
    planned = []
    for offset, kind, path in lanes(dtype):
        lane = Lane(offset, kind, path)
        if kind.kind == "f":
            after = _numbers(expected, dtype, lane)
            before = after if initial is None else _numbers(initial, dtype, lane)
            relative = _relative(after, before) if rtol is None else rtol
            floor = relative * _magnitude(after) if atol is None else atol
            lane = Lane(offset, kind, path, float(relative), float(floor))
        planned.append(lane)
    return planned


def _relative(after: Array, before: Array) -> float:
    """Tighter for a small update in place, or skipping the update would pass."""
    default = DEFAULT_RTOL.get(after.itemsize, 1e-9)
    with np.errstate(all="ignore"):
        change = np.abs((after.astype(float) - before) / after)
    change = np.sort(change[np.isfinite(change) & (change > 0)])
    if not len(change):
        return default
    return min(default, max(change[len(change) // 2] / 20, 2 * float(np.finfo(after.dtype).eps)))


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


def value_difference(got: Any, want: Any, rtol: float | None, atol: float | None) -> str | None:
    """Compare what `observe` returned: numbers, arrays, or tuples, lists and dicts of them."""
    if isinstance(got, Mapping) and isinstance(want, Mapping) and got.keys() == want.keys():
        got, want = tuple(got[key] for key in want), tuple(want.values())
    if isinstance(got, tuple | list) and isinstance(want, tuple | list) and len(got) == len(want):
        parts = (value_difference(*pair, rtol, atol) for pair in zip(got, want, strict=True))
        return next(filter(None, parts), None)
    a, b = np.asarray(got), np.asarray(want)
    if a.size != b.size:
        return f"has {a.size} values, expected {b.size}"
    if a.dtype.hasobject or a.dtype.kind in "US" or not a.size:
        return None if np.array_equal(a, b) else f"is {got!r:.40}, expected {want!r:.40}"
    dtype = np.result_type(a, b)
    a, b = (Data(side.astype(dtype, copy=False)).raw for side in (a, b))
    found = first_difference(a, b, dtype, plan_lanes(dtype, b, None, rtol, atol))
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
