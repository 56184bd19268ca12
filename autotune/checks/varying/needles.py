"""Where to put a value so that it falls to the last work-item of a group.

That is the one which a faulty reduction drops. The last place of a buffer serves every size that
divides it; padding and strided loops need other places.
"""

import math
from collections.abc import Sequence

import numpy as np

from autotune.sizes import Size, divides

_MOST_PLACES = 24


def needle_places(
    sizes: Sequence[Size], global_size: Size, length: int, per_element: int
) -> dict[int, list[Size]]:
    """Places in a buffer of `length` numbers, other than the last, and the sizes that each serves.

    The first sizes are served first. `per_element` numbers make one element of the kernel's type.
    """
    per_item, rest = divmod(length, math.prod(global_size))
    as_grid = per_item > 0 and not rest  # else the groups take the buffer as one long row
    shape, width = (global_size, per_item) if as_grid else ((length // per_element,), per_element)
    served: dict[Size, list[Size]] = {}  # by a common multiple of the sizes
    for size in sizes:
        sides = size if as_grid else (math.prod(size),)
        if divides(sides, shape) or not _is_within(sides, shape):
            continue
        for multiple in served:
            if _is_within(joint := tuple(map(math.lcm, multiple, sides)), shape):
                others = served.pop(multiple)
                served.setdefault(joint, []).extend([*others, size])
                break
        else:
            if len(served) < _MOST_PLACES:
                served[sides] = [size]
            else:
                served.setdefault((), []).append(size)
    return {_place(multiple, shape, width): own for multiple, own in served.items()}


def _is_within(sides: Size, shape: Size) -> bool:
    return bool(sides) and all(side <= whole for side, whole in zip(sides, shape, strict=True))


def _place(multiple: Size, shape: Size, width: int) -> int:
    """-1 for the sizes that got none."""
    if not multiple:
        return -1
    item = np.ravel_multi_index([side - 1 for side in multiple], shape, order="F")
    return (int(item) + 1) * width - 1
