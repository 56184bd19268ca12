"""One launch's arguments, in a file that the layer fills."""

import mmap
import os
import tempfile
from collections.abc import Sequence
from typing import Any

import numpy as np

from autotune.capturing.layer import remote
from autotune.capturing.layer.launches import RawArgument
from autotune.capturing.layer.wire import Kind, Plan, Question, path_of
from autotune.capturing.record import TAKES_SVM
from autotune.errors import ProblemError
from autotune.opencl.arguments import Bytes, Local, check_spans
from autotune.sizes import three


class DiskCopy:
    """The file has no name, so it goes with this process however that ends."""

    def __init__(self, question: Question, arguments: Sequence[RawArgument], turn: Plan) -> None:
        """Takes no room yet. Raises ProblemError for arguments that cannot be copied."""
        self._turn = turn
        handles = dict.fromkeys(each.handle for each in arguments if each.kind is Kind.MEMORY)
        memories = {handle: remote.read_memory(question, handle) for handle in handles}
        check_spans(memory.span for memory in memories.values())
        self._values = [_value(question, each, memories) for each in arguments]
        self._starts: dict[remote.Memory, int] = {}
        self.size = mmap.PAGESIZE  # the header
        for memory in memories.values():
            self._starts[memory] = self.size
            self.size += -(-memory.size // mmap.PAGESIZE) * mmap.PAGESIZE

    def begin(self) -> list[int | str]:
        """What the layer is to hear. Raises OSError if the disk has no room.

        The room is taken now, as a write to a mapped file that found none would kill the program.
        """
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            os.posix_fallocate(self._file.fileno(), 0, self.size)
        except OSError:
            self.discard()
            raise
        orders: list[int | str] = [path_of(self._file.fileno()), self.size, len(self._starts)]
        for memory, start in self._starts.items():
            region = three(memory.image.shape) if memory.image else (0, 0, 0)
            orders += [memory.handle, start, memory.size, *region, memory.unreadable]
        return orders

    @property
    def launch_us(self) -> float:
        """How long the launch took that this is a copy of; 0 until it has ended."""
        return float(self._turn.total_ns / 1000)

    @property
    def is_filled(self) -> bool:
        """Until then the program holds the file too, so discarding it would free no room."""
        return any(os.pread(self._file.fileno(), 8, 0))

    def discard(self) -> None:
        self._file.close()

    def take(self) -> list[Any] | None:
        """The arguments, backed by the file. None if the program never let the copy finish."""
        with self._file:
            if not self.is_filled:
                return None
            pages = mmap.mmap(self._file.fileno(), self.size, access=mmap.ACCESS_COPY)
        contents: dict[object, Any] = {}
        for memory, start in self._starts.items():
            raw = np.frombuffer(pages, np.uint8, memory.size, start)
            contents[memory] = memory.image.holding(raw) if memory.image else raw.view(Bytes)
        return [contents.get(value, value) for value in self._values]


def _value(question: Question, argument: RawArgument, memories: dict[int, remote.Memory]) -> object:
    match argument.kind:
        case Kind.VALUE:
            return argument.value
        case Kind.NO_VALUE:
            return Local(argument.size)
        case Kind.MEMORY:
            return memories[argument.handle]
        case Kind.SAMPLER:
            return remote.read_sampler(question, argument.handle)
        case Kind.SVM:
            raise ProblemError(TAKES_SVM)
    raise ProblemError("one of its arguments was set in a way that cannot be seen")
