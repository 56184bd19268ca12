"""The global buffer that stands in for local memory, and what a launch has left in it.

    records | slack | margin | guard array guard, for each array of each group | margin | slack

The records are those of `kernel/local_memory/prelude.h`. Guards and margins hold random bytes and
are examined. The slack only keeps a far overrun from doing harm.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyopencl as cl

from autotune.opencl.arguments import Array
from autotune.opencl.memory import Memory

_GUARD_BYTES = 4 << 10
_FRONT_BYTES, _BACK_BYTES = 4 << 20, 16 << 20  # margins included
_FRONT_MARGIN_BYTES, _BACK_MARGIN_BYTES = 256 << 10, 768 << 10
_RUNS, _RUN_GROUPS = 3, 8  # the first, middle and last groups
# Fewer groups run where they are large, so that the cost stays the same.
_RUN_ITEMS, _RUN_BYTES = 4096, 256 << 10
_PAST_MEMBER = 2  # the mark that AUTOTUNE_MEMBER leaves


@dataclass(frozen=True)
class Overrun:
    array: int  # its place among the arrays
    size: int
    kind: Literal["write", "read", "row", "member"]  # the last two stay inside the array


@dataclass(frozen=True)
class Scratch:
    """The layout for one launch."""

    sizes: Sequence[int]  # of each array; 0 where the kernel enters it
    room: int  # the most that an array may take
    groups: int  # in the whole launch
    group_items: int
    only_first: bool  # no group may run unless all before it do

    @property
    def total_bytes(self) -> int:
        return _FRONT_BYTES + self._slots_bytes + _BACK_BYTES

    @property
    def runs(self) -> bytes:
        """The argument that tells the kernel which groups run."""
        words = [self._run_length, *self._run_starts[1:], self._record.itemsize]
        return np.array(words, np.uint64).tobytes()

    def prepare(self, queue: cl.CommandQueue, memory: Memory) -> None:
        """Write the records and the guards."""
        records = np.zeros(self._running, self._record)
        numbers = np.arange(len(records))
        records["group"] = np.add.outer(self._run_starts, range(self._run_length)).ravel()
        records["own"] = numbers * self._record.itemsize
        records["first"] = _FRONT_BYTES + _GUARD_BYTES + numbers * len(self.sizes) * self._stride
        records["total"], records["stride"] = self.total_bytes, self._stride
        records["room"], records["guard"] = self.room, _GUARD_BYTES
        records["count"], records["arrays"]["size"] = len(self.sizes), self.sizes
        cl.enqueue_copy(queue, memory.handle, records)
        start = _FRONT_BYTES - _FRONT_MARGIN_BYTES
        cl.enqueue_copy(queue, memory.handle, self._pattern, dst_offset=start)

    def arrays(self, memory: Memory) -> Array:
        """The entry of each array of each group, as the launch left them."""
        records = memory.read(0, self._running * self._record.itemsize)
        return records.view(self._record)["arrays"]

    def overrun(self, memory: Memory, arrays: Array) -> Overrun | None:
        sizes = arrays["size"].max(axis=0).tolist()
        written = self._first_written(memory, sizes)
        # A checked access knows its array, while a long overrun marks the guards of others too.
        strayed = np.flatnonzero(arrays["strayed"].any(axis=0)).tolist()
        if strayed and written not in strayed:
            return Overrun(strayed[0], sizes[strayed[0]], "read")
        if written is not None:
            return Overrun(written, sizes[written], "write")
        past_row = np.flatnonzero(arrays["past_row"].any(axis=0)).tolist()
        if not past_row:
            return None
        is_member = arrays["past_row"][:, past_row[0]].max() == _PAST_MEMBER
        return Overrun(past_row[0], sizes[past_row[0]], "member" if is_member else "row")

    def _first_written(self, memory: Memory, sizes: Sequence[int]) -> int | None:
        """The array that is nearest to the first changed byte outside them all."""
        start, pattern = _FRONT_BYTES - _FRONT_MARGIN_BYTES, self._pattern
        changed = memory.read(start, start + len(pattern)) != pattern
        slots = changed[_FRONT_MARGIN_BYTES:-_BACK_MARGIN_BYTES]
        slots = slots.reshape(self._running, len(sizes), self._stride)
        for number, size in enumerate(sizes):
            slots[:, number, _GUARD_BYTES : _GUARD_BYTES + size] = False
        if not changed[first := int(changed.argmax())]:
            return None
        slot = (first - _FRONT_MARGIN_BYTES) // self._stride
        nearest = min(max(slot, 0), self._running * len(sizes) - 1) % len(sizes)
        # One that stands under an #if may not exist.
        return nearest if sizes[nearest] else int(np.argmax(sizes))

    @property
    def _stride(self) -> int:
        return (math.ceil(self.room / _GUARD_BYTES) + 2) * _GUARD_BYTES

    @property
    def _run_length(self) -> int:
        group_bytes = len(self.sizes) * self._stride
        return max(1, min(_RUN_GROUPS, _RUN_ITEMS // self.group_items, _RUN_BYTES // group_bytes))

    @property
    def _run_starts(self) -> list[int]:
        length = self._run_length
        if self.only_first or self.groups <= _RUNS * length:
            return [0, length, 2 * length]
        return [0, (self.groups - length) // 2, self.groups - length]

    @property
    def _running(self) -> int:
        return _RUNS * self._run_length

    @property
    def _slots_bytes(self) -> int:
        return self._running * len(self.sizes) * self._stride

    @property
    def _record(self) -> np.dtype[np.void]:
        head = ("group", "own", "first", "total", "stride", "room", "guard", "count")
        entry = [("size", "u8"), ("strayed", "u8"), ("past_row", "u8")]
        arrays = ("arrays", entry, (len(self.sizes),))
        return np.dtype([*((name, "u8") for name in head), arrays])

    @property
    def _pattern(self) -> Array:
        size = _FRONT_MARGIN_BYTES + self._slots_bytes + _BACK_MARGIN_BYTES
        return _random_bytes(1 << size.bit_length())[:size]


@functools.cache
def _random_bytes(size: int) -> Array:
    """A constant would hide a write of that constant, or of one guard into another."""
    return np.frombuffer(np.random.default_rng(0).bytes(size), np.uint8)
