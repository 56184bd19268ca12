"""Checks output on the device, so that only a verdict crosses the bus."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from autotune.kernel.code import Code
from autotune.kernel.signature import DType
from autotune.opencl.arguments import Array
from autotune.opencl.builds import compile_code
from autotune.opencl.events import wait_for
from autotune.opencl.memory import Guards, Memory, Span

CHUNK_BYTES = 16
_REPORT_WORDS = 8
_BLOCK_BYTES = 1 << 16
_MOST_BYTES_AN_ITEM = 16 << 10  # llvmpipe silently ends a work-item's loops after 65,535 turns


@dataclass(frozen=True)
class Lane:
    """How to compare one number of each record."""

    offset: int
    dtype: DType
    path: str
    rtol: float = 0.0
    atol: float = 0.0


@dataclass
class Expectation:
    memory: Memory
    lanes: cl.Buffer
    record_bytes: int
    settled_below: int  # the offset up to which a quick look is as good as a thorough one
    thorough: bool = False  # the quick look has raised an alarm before


@dataclass(frozen=True)
class Inspection:
    """What one pass over a buffer found."""

    fingerprint: bytes
    differs_at: int | None  # the first chunk that holds a difference, as a byte offset
    stray_at: int | None  # a byte written outside the buffer, counted from its start
    escaped: bool  # the stray writes may have gone on past the guard


class Inspector:
    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue = queue
        self._kernel = functools.cache(self._build)
        self._on_cpu = bool(queue.device.type & cl.device_type.CPU)
        self._real = "f8" if "cl_khr_fp64" in queue.device.extensions else "f4"
        self.guards = Guards(queue.context)

    def expect(self, memory: Memory, lanes: Sequence[Lane], record_bytes: int) -> Expectation:
        fields = [("rtol", self._real), ("atol", self._real), ("width", "i4"), ("place", "i4")]
        table = np.zeros(record_bytes, fields)
        for lane in lanes:
            size = lane.dtype.itemsize
            inexact = lane.dtype.kind == "f" and size <= np.dtype(self._real).itemsize
            for place in range(size):
                table[lane.offset + place] = (lane.rtol, lane.atol, size if inexact else 1, place)
        buffer = cl.Buffer(self._queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=table)
        widths = set(table["width"].tolist())
        whole_chunks = (
            memory.size // CHUNK_BYTES * CHUNK_BYTES * (widths == {4} and record_bytes == 4)
        )
        return Expectation(
            memory, buffer, record_bytes, memory.size if widths == {1} else whole_chunks
        )

    def inspect(self, jobs: Sequence[tuple[Memory, Expectation | None]]) -> list[Inspection]:
        inspections = self._look(jobs)
        for number, (memory, expected) in enumerate(jobs):
            at = inspections[number].differs_at
            if (
                expected
                and at is not None
                and at >= expected.settled_below
                and not expected.thorough
            ):
                expected.thorough = True
                inspections[number] = self._look([(memory, expected)])[0]
        return inspections

    def changed_span(self, memory: Memory, before: Memory | None) -> Span:
        """The 32-bit words from the first to the last that differs from `before`, or from zero."""
        marks = np.zeros(-(-memory.size // _BLOCK_BYTES), np.uint8)
        buffer = cl.Buffer(self._queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=marks)
        kernel = self.helper("mark_changes")
        sizes = (np.uint64(size).tobytes() for size in (memory.guard, memory.size))
        for index, arg in enumerate(
            [memory.whole, *sizes, before.whole if before else None, buffer]
        ):
            kernel.set_arg(index, arg)
        items = len(marks) * _BLOCK_BYTES // CHUNK_BYTES
        wait_for([cl.enqueue_nd_range_kernel(self._queue, kernel, (items,), None)])
        cl.enqueue_copy(self._queue, marks, buffer)

        def changes(block: int) -> list[int]:
            window = block * _BLOCK_BYTES, (block + 1) * _BLOCK_BYTES
            differ = memory.read(*window) != (before.read(*window) if before else 0)
            return [window[0] + int(place) for place in np.flatnonzero(differ)[[0, -1]]]

        if not len(blocks := np.flatnonzero(marks)):
            return 0, memory.size
        first, last = changes(int(blocks[0]))[0], changes(int(blocks[-1]))[1]
        return first // 4 * 4, min(last // 4 * 4 + 4, memory.size)

    def helper(self, name: str) -> cl.Kernel:
        """Another kernel of `inspect.cl`."""
        return cl.Kernel(self._kernel(False)[0], name)

    def _build(self, thorough: bool) -> tuple[cl.Program, cl.Kernel]:
        text = Path(__file__).with_name("inspect.cl").read_text()
        code = Code(text, "inspect", macros={"THOROUGH": "1"} if thorough else {})
        program = compile_code(self._queue.context, code)
        return program, cl.Kernel(program, code.name)

    def _look(self, jobs: Sequence[tuple[Memory, Expectation | None]]) -> list[Inspection]:
        reports = np.zeros((len(jobs) + 1, _REPORT_WORDS), np.uint32)
        buffer = cl.Buffer(self._queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=reports)
        events = []
        for number, (memory, expectation) in enumerate(jobs):
            memory.collect()
            events.append(self.enqueue(memory, expectation, buffer, number))
        cl.enqueue_copy(self._queue, reports, buffer)
        wait_for(events)  # a launch that failed would read as "no difference"
        return [
            _inspection(memory, report) for (memory, _), report in zip(jobs, reports, strict=False)
        ]

    def enqueue(
        self, memory: Memory, expected: Expectation | None, reports: cl.Buffer, number: int
    ) -> cl.Event:
        args: list[Any] = [
            memory.whole,
            np.uint64(memory.guard),
            np.uint64(memory.size),
            self.guards.pattern,
            np.uint32(memory.pattern_start),
            expected.memory.whole if expected else reports,
            expected.lanes if expected else reports,
            np.uint32(expected.record_bytes if expected else 0),
            np.uint32(self._on_cpu),
            reports,
            np.uint32(number),
        ]
        kernel = self._kernel(bool(expected and expected.thorough))[1]
        for index, arg in enumerate(args):
            kernel.set_arg(index, arg.tobytes() if isinstance(arg, np.generic) else arg)
        units = self._queue.device.max_compute_units
        items = units * (4 if self._on_cpu else 1024)
        items *= 1 + memory.size // (items * _MOST_BYTES_AN_ITEM)
        return cl.enqueue_nd_range_kernel(
            self._queue, kernel, (items,), (1,) if self._on_cpu else None
        )


def _inspection(memory: Memory, report: Array) -> Inspection:
    difference, first, last = report[4:7].tolist()
    stray_at, escaped = None, False
    if first:
        first ^= 0xFFFFFFFF  # counted through the front guard, then the back one
        stray_at = first - memory.guard + (memory.size if first >= memory.guard else 0)
        escaped = first < memory.guard // 2 or last > memory.guard * 3 // 2
    differs_at = (difference ^ 0xFFFFFFFF) * CHUNK_BYTES if difference else None
    return Inspection(report[:4].tobytes(), differs_at, stray_at, escaped)
