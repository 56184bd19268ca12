"""Covering any global size exactly with any group shape: whole groups first, then the edges."""

import itertools
from typing import NamedTuple

from autotune.sizes import Size


class Part(NamedTuple):
    """One of the launches that together make up a split launch."""

    global_size: Size
    local_size: Size
    offset: Size


def split(global_size: Size, local_size: Size, offset: Size | None = None) -> list[Part]:
    """Up to 2, 4 or 8 parts, the largest first. An edge is one group thick, so its groups are
    smaller than the given ones and as legal.
    """
    axes = []
    for whole, side, start in zip(global_size, local_size, offset or (0, 0, 0), strict=False):
        edge = whole % side
        body = whole - edge
        axes.append([span for span in [(body, side, start), (edge, edge, start + body)] if span[0]])
    return [Part(*zip(*spans, strict=True)) for spans in itertools.product(*axes)]
