"""Which inputs are varied, and in what ways.

Values stay near the user's, and what looks like structure (keys, offsets, tables of settings) is
left alone, so that the variations are valid for as many kernels as possible.
"""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from autotune.checks.varying.buffer import InputBuffer
from autotune.checks.varying.needles import needle_places
from autotune.opencl.arguments import Array, Data
from autotune.sizes import Size
from autotune.worker.session import Invocation

Buffers = dict[int, InputBuffer]  # by argument index

_SMALL_SHARE = 4  # a buffer this many times shorter than the work is a table
_SETTINGS = 16  # fewer integers than this are settings, even if they are all the same


@dataclass(frozen=True)
class Variation:
    substitutes: dict[int, Data]  # by argument index
    rearranged: bool = False  # an extreme of the user's data is still the extreme
    only: Collection[Size] | None = None  # the sizes that it is meant for, if not all


class Variations:
    def __init__(
        self, invocation: Invocation, fixed: Collection[int], written: Collection[int]
    ) -> None:
        """`fixed` are the indexes of the buffers whose contents matter and suit every candidate."""
        signature, memory = invocation.info.signature, invocation.memory
        buffers = {index: InputBuffer.of(memory[index], signature[index]) for index in fixed}
        longest = max(data.array.size for data in memory.values())
        least = max(2, min(math.prod(invocation.global_size), longest) / _SMALL_SHARE)
        large = {i: each for i, each in buffers.items() if each.data.array.size >= least}
        # A flat buffer that is written holds a start value, unless it is all that the kernel has.
        starts = {index for index, each in large.items() if each.flat and index in written}
        if starts == large.keys():
            starts = {index for index in starts if memory[index].zero}
        inputs = {index: each for index, each in large.items() if index not in starts}
        self.is_flat = bool(inputs) and all(each.flat for each in inputs.values())
        self._moved = _safe_to_move(inputs)
        self.breaks_order = any(each.ordered for each in self._moved.values())
        # Whatever its role, a flat buffer may hide what the kernel does with it.
        self._others = {
            index: each
            for index, each in buffers.items()
            if each.flat and each.is_drawable and index not in (*written, *self._moved)
            if len(each.values) >= (2 if each.is_float else _SETTINGS)
        }
        self.unserved: set[Size] = set()  # sizes for which no needle could be placed

    def make(
        self, sizes: Sequence[Size], global_size: Size, few_results: bool
    ) -> Iterator[Variation]:
        """`sizes` come fastest first. With `few_results`, a dropped value seldom shows."""
        moved, everything = self._moved, self._moved | self._others
        for highs in self._polarities():
            values = {i: each.with_needle(i, highs[i]) for i, each in moved.items()}
            yield self._variation(values)
            if few_results:
                yield from self._with_needles_moved(values, sizes, global_size)
        if any(each.is_drawable for each in everything.values()):
            yield _redrawn(everything, lambda each: each.is_drawable, InputBuffer.drawn)
        if any(each.is_dark for each in everything.values()):
            yield _redrawn(everything, lambda each: each.is_dark, InputBuffer.brightened)

    def _polarities(self) -> Iterator[dict[int, bool]]:
        """Whether each needle is high. Two alike would cancel in a difference of two inputs."""
        first = min(self._moved, default=None)
        for high in (True, False) if self._moved else ():
            yield dict.fromkeys(self._moved, high)
            if len(self._moved) > 1:
                yield {index: high == (index == first) for index in self._moved}

    def _with_needles_moved(
        self, values: dict[int, Array], sizes: Sequence[Size], global_size: Size
    ) -> Iterator[Variation]:
        longest = max(self._moved.values(), key=lambda each: len(each.values))
        length = len(longest.values)
        for place, served in needle_places(sizes, global_size, length, longest.per_element).items():
            if place < 0:
                self.unserved.update(served)
                continue
            changed = {index: own.copy() for index, own in values.items()}
            for own in (own for own in changed.values() if len(own) == length):
                own[[place, -1]] = own[[-1, place]]
            yield self._variation(changed, served)

    def _variation(self, values: dict[int, Array], only: Sequence[Size] | None = None) -> Variation:
        substitutes = {index: self._moved[index].holding(own) for index, own in values.items()}
        rearranged = not any(each.is_constant for each in self._moved.values())
        return Variation(substitutes, rearranged, only)


def _redrawn(
    buffers: Buffers,
    applies: Callable[[InputBuffer], bool],
    draw: Callable[[InputBuffer, int], Array],
) -> Variation:
    return Variation(
        {i: each.holding(draw(each, i)) for i, each in buffers.items() if applies(each)}
    )


def _safe_to_move(inputs: Buffers) -> Buffers:
    """Floats if there are any, as integers beside them are likely to be indexes.

    Sorted values are likely to be keys or offsets, unless there is nothing else.
    """
    movable = {
        i: e for i, e in inputs.items() if len(e.values) > 1 and (e.is_drawable or not e.flat)
    }
    free = {index: each for index, each in movable.items() if not each.ordered}
    for choice in (free, movable):
        if floats := {index: each for index, each in choice.items() if each.is_float}:
            return floats
        if choice and (choice is free or len(choice) == 1):
            return choice
    return {}
