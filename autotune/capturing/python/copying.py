"""Copying a pyopencl launch's arguments as they are just before it, without holding it up."""

import time
from collections.abc import Sequence
from typing import Any

import pyopencl as cl

from autotune.capturing.record import TAKES_SVM
from autotune.errors import ProblemError
from autotune.opencl.arguments import Sampler, check_overlap, memory_key, read_memory
from autotune.sizes import Size, as_size


class HostCopy:
    """The launch must wait for `events`, as an out-of-order queue would not by itself."""

    def __init__(self) -> None:
        self.args: list[Any] = []
        self.events: list[cl.Event] = []
        self.size = 0

    def begin(self, queue: Any, values: Sequence[Any], wait_for: Any, room: int) -> None:
        """Raises ProblemError if the values cannot be copied, or not within so many bytes."""
        if any(isinstance(value, cl.SVMPointer) for value in values):
            raise ProblemError(TAKES_SVM)
        check_overlap(values)
        memory: dict[object, Any] = {
            memory_key(v): v for v in values if isinstance(v, cl.MemoryObjectHolder)
        }
        if (size := sum(value.size for value in memory.values())) > room:
            raise ProblemError(f"its {size:,} bytes would pass the memory cap, with {room:,} left")
        self.size = size
        for key, value in memory.items():
            memory[key], event = read_memory(value, queue, wait_for=wait_for, is_blocking=False)
            self.events.append(event)
        queue.flush()
        values = [Sampler.like(v) if isinstance(v, cl.Sampler) else v for v in values]
        self.args = [memory.get(memory_key(value), value) for value in values]

    def is_done_by(self, deadline: float) -> bool:
        """Not by `wait()`: the program may keep the copy behind a user event for ever."""
        while not all(map(is_over, self.events)) and time.monotonic() < deadline:
            time.sleep(0.002)
        return not any(event.command_execution_status for event in self.events)


def is_over(event: cl.Event) -> bool:
    return bool(event.command_execution_status <= cl.command_execution_status.COMPLETE)


def launch_sizes(
    global_size: Any, local_size: Any, offset: Any, g_times_l: bool
) -> tuple[Size, Size | None, Size | None]:
    """The global size, local size and offset that pyopencl makes of these. No offset is None."""
    whole = as_size(global_size, "global size")
    local = None if local_size is None else as_size(local_size, "local size")
    if local and g_times_l:
        axes = max(len(whole), len(local))
        whole, local = ((*size, 1, 1)[:axes] for size in (whole, local))
        whole = tuple(groups * side for groups, side in zip(whole, local, strict=True))
    start = () if offset is None else as_size(offset, "global offset", least=0)
    if any(size and len(size) != len(whole) for size in (local, start)):
        raise ProblemError("The sizes and the offset differ in their number of axes.")
    return whole, local, start if any(start) else None
