"""Other inputs, made from the user's, on which a size that was right by luck goes wrong.

They stay within the range of the given values, and leave alone what looks like structure (keys,
offsets, small tables of settings), so that they are valid for as many kernels as possible.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from autotune.kernel.signature import ArgInfo, dtype_of, lanes
from autotune.opencl.arguments import Array, Data
from autotune.worker.session import Invocation

_SAMPLE = 4096
_MOSTLY = 0.9
_WINDOW = 65521  # values are shuffled within windows that fit a cache; a prime lines up with no row
_DRAWN = 16 * _WINDOW  # longer buffers repeat these
_SMALL_SHARE = 4  # a buffer this many times shorter than the work holds settings, not data
_SKEWS = 2.0 ** np.arange(13)  # from evenly spread values to one high value in thousands


@dataclass(frozen=True)
class _Input:
    data: Data
    values: Array  # its numbers in one dimension, or its records if they are structs
    flat: bool  # nearly all the same
    ordered: bool  # nearly all steps go one way, as with keys and offsets

    @classmethod
    def of(cls, data: Data, info: ArgInfo) -> "_Input":
        declared = None if data.image else dtype_of(info.type)
        types = {kind for _, kind, _ in lanes(data.array.dtype if declared is None else declared)}
        is_raw = declared is None and not data.image and data.array.dtype == np.uint8
        dtype = types.pop() if len(types) == 1 else np.dtype(f"V{data.array.itemsize}")
        if is_raw or data.raw.nbytes % dtype.itemsize:  # structs of an unknown layout: one record
            dtype = np.dtype(f"V{min(data.raw.nbytes, _SAMPLE)}")
            values = data.raw[: dtype.itemsize].view(dtype)
            return cls(data, values, flat=data.zero, ordered=False)
        values = data.raw.view(dtype)
        places = np.arange(len(values))
        if len(values) > _SAMPLE:
            places = np.random.default_rng(0).integers(len(values), size=_SAMPLE)
        flat = np.unique(values[places], return_counts=True)[1].max() >= _MOSTLY * len(places)
        if flat or dtype.kind == "V":
            return cls(data, values, flat, ordered=False)
        before, after = values[np.maximum(places - 1, 0)], values[places]
        ordered = max(np.mean(before <= after), np.mean(before >= after)) >= _MOSTLY
        return cls(data, values, flat, bool(ordered))

    @property
    def kind(self) -> str:
        return str(self.values.dtype.kind)

    def holding(self, values: Array) -> Data:
        array = self.data.array
        return replace(
            self.data, array=values.view(np.uint8).view(array.dtype).reshape(array.shape)
        )


class Variations:
    """Iterating gives replacements for some arguments, by index, one set at a time."""

    def __init__(
        self, invocation: Invocation, fixed: Collection[int], written: Collection[int]
    ) -> None:
        """`fixed` are the indexes of the buffers whose contents matter and suit every candidate."""
        signature, memory = invocation.info.signature, invocation.memory
        longest = max(data.array.size for data in memory.values())
        least = min(math.prod(invocation.global_size), longest) / _SMALL_SHARE
        large = [index for index in fixed if memory[index].array.size >= max(least, 2)]
        inputs = {index: _Input.of(memory[index], signature[index]) for index in large}
        # A flat buffer that is written holds a start value, unless it is all that the kernel has.
        starts = {index for index, each in inputs.items() if each.flat and index in written}
        if starts == inputs.keys():
            starts = {index for index in starts if memory[index].zero}
        inputs = {index: each for index, each in inputs.items() if index not in starts}
        self.is_flat = bool(inputs) and all(each.flat for each in inputs.values())
        self._inputs = _safe_to_vary(inputs)
        self.breaks_order = any(each.ordered for each in self._inputs.values())

    def __iter__(self) -> Iterator[dict[int, Data]]:
        inputs = self._inputs.items()
        if any(_is_coarse(each) for _, each in inputs):
            yield {
                index: each.holding(_drawn(each, index) if _is_coarse(each) else _shuffled(each, 0))
                for index, each in inputs
            }
        for high in (True, False) if inputs else ():
            yield {index: each.holding(_with_needle(each, index, high)) for index, each in inputs}


def _safe_to_vary(inputs: dict[int, _Input]) -> dict[int, _Input]:
    """Floats if there are any: beside them, integers are likely to be indexes."""
    inputs = {
        index: each
        for index, each in inputs.items()
        if len(each.values) > 1 and not (each.flat and each.kind == "V")
    }
    if len(inputs) == 1:  # as in a reduction. Even so, runs of one integer are keys.
        (only,) = inputs.values()
        return {} if only.ordered and _is_coarse(only) else inputs
    free = {index: each for index, each in inputs.items() if not each.ordered}
    if floats := {index: each for index, each in free.items() if each.kind == "f"}:
        return floats
    return free if len(free) == len(inputs) else {}


def _is_coarse(each: _Input) -> bool:
    """So few different values that the greatest of any row is the same."""
    if each.kind not in "iu":
        return each.flat
    low, high = _range(each)
    return each.flat or high - low < len(each.values) / _SMALL_SHARE


def _range(each: _Input) -> tuple[float, float]:
    """Of its finite values. A constant gets a range that reaches towards zero."""
    values = each.values
    low, high = values.min().item(), values.max().item()
    if not math.isfinite(high - low):
        finite = values[np.abs(values) < np.finfo(values.dtype).max / 2]
        low, high = (finite.min().item(), finite.max().item()) if len(finite) else (0, 0)
    if low == high:
        other = 1 if low == 0 else low / 2 if each.kind == "f" else int(low > 1)
        low, high = sorted((low, other))
    return low, high


def _shuffled(each: _Input, seed: int) -> Array:
    """Buffers of one length are shuffled alike, so that what belongs together stays together."""
    values, random = each.values, np.random.default_rng(seed)
    whole = len(values) - len(values) % _WINDOW
    windows = values[:whole].reshape(-1, _WINDOW)
    shuffled = np.empty_like(values)
    if whole:
        order = random.permutation(_WINDOW)
        np.take(windows, order, axis=1, out=shuffled[:whole].reshape(-1, _WINDOW), mode="clip")
    shuffled[whole:] = values[whole:][random.permutation(len(values) - whole)]
    return shuffled


def _drawn(each: _Input, seed: int) -> Array:
    """Stretches in which high or low values are ever rarer, to suit rows of any width."""
    count, (low, high) = min(len(each.values), _DRAWN), _range(each)
    stretch = np.arange(count) * 2 * len(_SKEWS) // count
    shares = np.random.default_rng(seed).random(count) ** _SKEWS[stretch // 2]
    values = low + (high - low) * np.where(stretch % 2, 1 - shares, shares)
    if each.kind != "f":  # the float nearest to a 64-bit limit lies beyond it
        values = np.rint(values * (1 - 2**-50))
    return np.resize(values.astype(each.values.dtype), len(each.values))


def _with_needle(each: _Input, seed: int, high: bool) -> Array:
    """Shuffled, with one value that stands out, in the last place.

    That place falls to the last work-item of a group at every size, which is the one that a
    faulty reduction drops.
    """
    values = _drawn(each, seed) if each.flat else _shuffled(each, 1 + high)
    if each.kind not in "iuf":
        return values
    needle, opposite = sorted(_range(each), reverse=high)
    at_needle = values == needle
    if each.kind == "f":  # the others shrink to half the range, to be clear of any tolerance
        middle, at_opposite = needle / 2 + opposite / 2, (values == opposite).argmax()
        values *= 0.5
        values += middle / 2
        values[at_opposite] = middle + 0.75 * (opposite - middle)
    elif len(others := values[~at_needle]):
        values[at_needle] = others.max() if high else others.min()
    values[at_needle.argmax()] = values[-1]
    values[-1] = needle
    return values
