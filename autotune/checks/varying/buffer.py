"""What an input buffer's values look like, and other values of the same kind."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from autotune.kernel.signature import ArgInfo, dtype_of, lanes
from autotune.opencl.arguments import Array, Data

_SAMPLE = 4096
_MOSTLY = 0.9
_WINDOW = 65521  # values are shuffled within windows that fit a cache; a prime lines up with no row
_DRAWN = 16 * _WINDOW  # longer buffers repeat these
_REPEATS = 4  # integers are coarse if each in their range occurs about this often
_SKEWS = 2.0 ** np.arange(13)  # from evenly spread values to one high value in thousands


@dataclass(frozen=True, eq=False)
class InputBuffer:
    data: Data
    values: Array  # its numbers in one dimension, or its records if they are structs
    per_element: int  # numbers in one element of the kernel's type
    flat: bool  # nearly all the same
    ordered: bool  # nearly all steps go one way, as with keys and offsets

    @classmethod
    def of(cls, data: Data, info: ArgInfo) -> "InputBuffer":
        declared = None if data.image else dtype_of(info.type)
        element = data.array.dtype if declared is None else declared
        types = {kind for _, kind, _ in lanes(element)}
        dtype = types.pop() if len(types) == 1 else np.dtype(f"V{element.itemsize}")
        is_raw = declared is None and not data.image and element == np.uint8
        if is_raw or data.raw.nbytes % dtype.itemsize:  # structs of an unknown layout
            return cls(data, data.raw[:1], 1, flat=data.zero, ordered=False)
        values = data.raw.view(dtype)
        places = np.arange(len(values))
        if len(values) > _SAMPLE:
            places = np.random.default_rng(0).integers(len(values), size=_SAMPLE)
        flat = np.unique(values[places], return_counts=True)[1].max() >= _MOSTLY * len(places)
        ordered = False
        if not flat and dtype.kind != "V":
            before, after = values[np.maximum(places - 1, 0)], values[places]
            ordered = bool(max(np.mean(before <= after), np.mean(before >= after)) >= _MOSTLY)
        return cls(data, values, element.itemsize // dtype.itemsize, bool(flat), ordered)

    @property
    def is_float(self) -> bool:
        return bool(self.values.dtype.kind == "f")

    @property
    def is_integer(self) -> bool:
        return self.values.dtype.kind in "iu"

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest of its numbers, without infinities and markers near them."""
        values = self.values
        low, high = values.min().item(), values.max().item()
        if not math.isfinite(high - low):
            finite = values[np.abs(values) < np.finfo(values.dtype).max / 2]
            low, high = (finite.min().item(), finite.max().item()) if len(finite) else (0, 0)
        return low, high

    @property
    def is_constant(self) -> bool:
        return self.flat and self.is_drawable and self.bounds[0] == self.bounds[1]

    @property
    def is_drawable(self) -> bool:
        """So few different numbers that the greatest of any row is the same."""
        if self.flat or not self.is_integer:
            return self.flat and (self.is_float or self.is_integer)
        return self.bounds[1] - self.bounds[0] < len(self.values) / _REPEATS

    @property
    def is_dark(self) -> bool:
        """It may be pixels that use only a part of their range."""
        if not self.is_drawable:
            return False
        low, high = self.bounds
        if self.is_float:
            return low >= 0 and high <= 1
        return (self.flat or self.values.itemsize == 1) and low >= 0 and high - low < 255

    def holding(self, values: Array) -> Data:
        array = self.data.array
        return replace(self.data, array=values.view(array.dtype).reshape(array.shape))

    def shuffled(self, seed: int) -> Array:
        """Buffers of one length are shuffled alike, so what belongs together stays together."""
        values, random = self.values, np.random.default_rng(seed)
        whole = len(values) - len(values) % _WINDOW
        shuffled = np.empty_like(values)
        if whole:
            windows, into = (each[:whole].reshape(-1, _WINDOW) for each in (values, shuffled))
            np.take(windows, random.permutation(_WINDOW), axis=1, out=into, mode="clip")
        shuffled[whole:] = values[whole:][random.permutation(len(values) - whole)]
        return shuffled

    def drawn(self, seed: int) -> Array:
        """Random values in its range.

        Integers come in stretches in which high or low ones are ever rarer, to suit rows of any
        width. Floats do not, as that would make ties.
        """
        (low, high), shares = self._range, self._shares(seed)
        if self.is_integer:
            stretch = np.arange(len(shares)) * 2 * len(_SKEWS) // len(shares)
            shares = shares ** _SKEWS[stretch // 2]
            shares = np.where(stretch % 2, 1 - shares, shares)
        values = low + (high - low) * shares.astype(float)
        if self.is_integer:  # the float nearest to a 64-bit limit lies beyond it
            values = np.rint(values * (1 - 2**-50))
        return np.resize(values.astype(self.values.dtype), len(self.values))

    def brightened(self, seed: int) -> Array:
        """Random values in all the range of a pixel: from 0 to 255, or to 1."""
        top = 1 if self.is_float else min(256, np.iinfo(self.values.dtype).max + 1)
        return np.resize((self._shares(seed) * top).astype(self.values.dtype), len(self.values))

    @np.errstate(all="ignore")  # memory that a program never wrote may hold any bits
    def with_needle(self, seed: int, high: bool) -> Array:
        """Shuffled, and ending in its greatest or least value, which is made to stand out."""
        makes_ties = self.flat and self.is_float  # and right sizes may break a tie differently
        values = self.drawn(seed) if self.is_constant or makes_ties else self.shuffled(0)
        if not (self.is_float or self.is_integer):
            return values
        needle, opposite = sorted(self._range, reverse=high)
        at_needle = values == needle
        if self.is_float:  # the others shrink to half the range, to be clear of any tolerance
            middle, at_opposite = needle / 2 + opposite / 2, (values == opposite).argmax()
            values *= 0.5
            values += middle / 2
            values[at_opposite] = middle + 0.75 * (opposite - middle)  # with no tie at that end
        elif len(others := values[~at_needle]):
            values[at_needle] = others.max() if high else others.min()
        values[at_needle.argmax()] = values[-1]
        values[-1] = needle
        return values

    @property
    def _range(self) -> tuple[float, float]:
        """A constant gets one that reaches towards zero."""
        low, high = self.bounds
        if low == high:
            other = 1 if low == 0 else low / 2 if self.is_float else int(low > 1)
            low, high = sorted((low, other))
        return low, high

    def _shares(self, seed: int) -> Array:
        return np.random.default_rng(seed).random(min(len(self.values), _DRAWN), np.float32)
