"""Device memory between guard zones, so that a write past either end is seen."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import pyopencl as cl

from autotune.opencl.arguments import Array, ImageLayout
from autotune.worker import system

GUARD_BYTES = 64 << 10
_CPU_FILL_BYTES = 256 << 10
_FENCE_BYTES = 16 << 30  # address space only; as far as a 32-bit index of floats reaches
_PATTERN_STARTS = 61

Span = tuple[int, int]  # of bytes, from a multiple of 4
Beyond = Literal["zeros", "ones", "own data"]  # what a read past the end may find


class Guards:
    """Random bytes, read from a different place for each buffer.

    A constant would hide a kernel that copies one buffer's guard into another's.
    """

    def __init__(self, context: cl.Context) -> None:
        pattern = np.random.default_rng(0).bytes(2 * GUARD_BYTES + 16 * _PATTERN_STARTS)
        self.pattern = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=pattern)
        self._count = 0

    def next_start(self) -> int:
        self._count += 1
        return 16 * (self._count % _PATTERN_STARTS)


class Memory:
    """A buffer or image argument. An image is mirrored in a buffer, where it can be inspected."""

    def __init__(
        self,
        queue: cl.CommandQueue,
        size: int,
        image: ImageLayout | None = None,
        guards: Guards | None = None,
        slack: int = 0,
    ) -> None:
        """`slack` is unchecked room behind the guard, for overruns that are to be expected."""
        self._queue, self.size, self._layout, self._guards = queue, size, image, guards
        spare = queue.device.max_mem_alloc_size - size
        self.guard = GUARD_BYTES if guards and spare >= 2 * GUARD_BYTES else 0
        self.pattern_start = guards.next_start() if guards else 0
        self.whole = _allocate(queue, size + min(spare, 2 * self.guard + slack), bool(guards))
        self.handle: Any = self.whole
        if image:
            form = cl.ImageFormat(image.channel_order, image.channel_type)
            try:
                self.handle = cl.create_image(
                    queue.context, cl.mem_flags.READ_WRITE, form, image.shape
                )
            except cl.Error:  # such as sRGB, which kernels can often only read
                self.handle = cl.create_image(
                    queue.context, cl.mem_flags.READ_ONLY, form, image.shape
                )
            if self.handle.element_size * np.prod(image.shape) != size:
                raise ValueError("the pixels do not fit the image format")
        elif self.guard:
            self.handle = self.whole.get_sub_region(self.guard, size)
        self.mend_guards()

    def mend_guards(self) -> None:
        if self._guards and self.guard:
            for zone, start in enumerate((0, self.guard + self.size)):
                source = self.pattern_start + zone * self.guard
                self._copy(self._guards.pattern, source, start, self.guard)

    def fill_back_guard(self, beyond: Beyond) -> None:
        """For one launch; `mend_guards` must follow it."""
        start = self.guard + self.size
        if self.guard and beyond == "own data":
            self._copy(self.whole, self.guard, start, min(self.size, self.guard))
        elif self.guard:
            byte = np.full(1, 0 if beyond == "zeros" else 0xFF, np.uint8)
            cl.enqueue_fill_buffer(self._queue, self.whole, byte, start, self.guard)

    def write(self, chunks: Iterable[Array]) -> None:
        offset = self.guard
        for chunk in chunks:
            cl.enqueue_copy(self._queue, self.whole, chunk, dst_offset=offset)
            offset += chunk.nbytes
        self._sync_image(to_image=True)

    def read(self, start: int, stop: int) -> Array:
        data = np.empty(min(stop, self.size) - start, np.uint8)
        cl.enqueue_copy(self._queue, data, self.whole, src_offset=self.guard + start)
        return data

    def reset(self, to: "Memory | int", span: Span | None = None) -> None:
        """Take another memory's contents, or repeat a 32-bit word."""
        start, stop = span or (0, self.size)
        place, size = self.guard + start, stop - start
        if isinstance(to, Memory):
            self._copy(to.whole, to.guard + start, place, size)
        else:
            pattern = np.full(16, to, np.uint32).view(np.uint8)
            head = min(size, -start % len(pattern))  # long patterns fill faster, but only whole
            tail = (size - head) % len(pattern)
            if body := size - head - tail:
                self._fill(pattern, place + head, body)
            for at, count in ((place, head), (place + head + body, tail)):
                if count:
                    cl.enqueue_copy(self._queue, self.whole, pattern[:count], dst_offset=at)
        self._sync_image(to_image=True)

    def collect(self) -> None:
        """Bring what a launch wrote to where `whole` shows it."""
        self._sync_image(to_image=False)

    def _sync_image(self, to_image: bool) -> None:
        if self._layout:
            shape = self._layout.shape
            copy: Any = cl.enqueue_copy  # its stubs lack this form
            ends = (self.handle, self.whole) if to_image else (self.whole, self.handle)
            copy(self._queue, *ends, offset=self.guard, origin=(0,) * len(shape), region=shape)

    def _fill(self, pattern: Array, place: int, size: int) -> None:
        """Intel's CPU runtime copies six times faster than it fills, so a CPU doubles a start."""
        on_cpu = self._queue.device.type == cl.device_type.CPU
        done = min(size, _CPU_FILL_BYTES) if on_cpu else size
        cl.enqueue_fill_buffer(self._queue, self.whole, pattern, place, done)
        while count := min(done, size - done):
            self._copy(self.whole, place, place + done, count)
            done += count

    def _copy(self, source: cl.Buffer, start: int, to: int, count: int) -> None:
        cl.enqueue_copy(
            self._queue, self.whole, source, src_offset=start, dst_offset=to, byte_count=count
        )


def _allocate(queue: cl.CommandQueue, size: int, fenced: bool) -> cl.Buffer:
    """On a CPU a far overrun would land in the heap and crash some later, innocent launch.

    Inaccessible pages on both sides make it fault at once.
    """
    on_cpu = queue.device.type == cl.device_type.CPU
    if fenced and on_cpu and (host := system.fenced_memory(size, _FENCE_BYTES)):
        return cl.Buffer(queue.context, cl.mem_flags.USE_HOST_PTR, hostbuf=host)
    return cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size)
