"""Sizes in one to three dimensions, and their text form such as `16x16`."""

import math
import operator
from collections.abc import Iterable
from typing import Any

from autotune.errors import ProblemError

Size = tuple[int, ...]

DEFAULT_LAUNCH = "default"  # the local size None, as text

_NEAR_FACTOR = 16
_ENOUGH_ITEMS = 1 << 22  # to fill any device


def as_size(value: Any, what: str, least: int = 1) -> Size:
    """Turn an integer, or a sequence of up to three, into a tuple of plain ints."""
    try:
        sides = value if isinstance(value, Iterable) else (value,)
        size = tuple(map(operator.index, sides))
    except TypeError:
        size = ()
    if not 1 <= len(size) <= 3 or min(size) < least or max(size) >= 2**63:
        raise ProblemError(
            f"The {what} must be 1 to 3 whole numbers from {least} to 2**63 - 1, but got {value!r}."
        )
    return size


def parse_size(text: str, what: str = "size", least: int = 1) -> Size:
    """Read `16x16`, `16X16`, `16×16` or `16,16`."""
    try:
        sides = [int(side) for side in text.lower().replace("×", "x").replace(",", "x").split("x")]
    except ValueError:
        raise ProblemError(f"Write the {what} like 1024 or 1920x1080, not {text!r}.") from None
    return as_size(sides, what, least)


def format_size(size: Size | None) -> str:
    """`None` is the launch that leaves the choice to the driver."""
    return DEFAULT_LAUNCH if size is None else "x".join(map(str, size))


def divides(local_size: Size, global_size: Size) -> bool:
    return len(local_size) == len(global_size) and not any(
        map(operator.mod, global_size, local_size)
    )


def three(size: Size) -> Size:
    return (*size, 1, 1)[:3]


def distance(a: Size, b: Size) -> float:
    """In doublings, summed over the axes."""
    return sum(abs(math.log2(x / y)) for x, y in zip(a, b, strict=True))


def are_near(a: Size, b: Size) -> bool:
    """What is fast at one of these global sizes says something about the other.

    Their work-items differ less than 16-fold, as far as more of them still matter.
    """
    fewer, more = sorted(map(math.prod, (a, b)))
    return len(a) == len(b) and min(more, _ENOUGH_ITEMS) < _NEAR_FACTOR * fewer


def round_up(global_size: Size, local_size: Size, pad: tuple[bool, ...]) -> Size:
    """The global size with each axis that may be padded raised to a whole number of groups."""
    return tuple(
        -(-whole // side) * side if padded else whole
        for whole, side, padded in zip(global_size, local_size, pad, strict=True)
    )
