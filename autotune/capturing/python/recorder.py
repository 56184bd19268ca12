"""Copying the first launch of each kernel and global size, as it was just before it ran."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import pyopencl as cl

from autotune.cache.entry import arguments_digest
from autotune.cache.snapshot import Subject
from autotune.capturing.problems import problem_of
from autotune.capturing.python import hooks
from autotune.capturing.python.copying import HostCopy, is_over, launch_sizes
from autotune.capturing.record import MAX_BYTES, MAX_LAUNCHES, NEVER_STARTED, Record
from autotune.errors import AutotuneError, ProblemError
from autotune.opencl.devices import describe, limits_in_use
from autotune.opencl.origin import code_of, notes_of
from autotune.problem import Problem
from autotune.sizes import Size

_COPY_TIMEOUT_S = 30
_ARGUMENTS = hooks.ArgumentNotes("_autotune_arguments", hooks.frozen)


class Captured(list[Problem]):
    """One problem for each distinct launch. Filled when the block ends."""

    def __init__(self) -> None:
        self.records: list[Record] = []

    @property
    def skipped(self) -> list[Record]:
        """The launches that have no problem, each with its `kernel` and `reason`."""
        return [record for record in self.records if not record.inputs]


@dataclass
class _Watched:
    """A record, and the events that it still waits for."""

    record: Record
    kernel: cl.Kernel
    copy: HostCopy = field(default_factory=HostCopy)
    untimed: deque[cl.Event] = field(default_factory=deque)

    def add_up_time(self) -> None:
        while self.untimed and is_over(self.untimed[0]):
            event = self.untimed.popleft()
            with contextlib.suppress(cl.Error):  # its queue does not profile
                self.record.device_us += (event.profile.end - event.profile.start) / 1000


@contextlib.contextmanager
def capture(max_bytes: int = MAX_BYTES, max_launches: int = MAX_LAUNCHES) -> Iterator[Captured]:
    """Turn the launches inside the block into Problems. They run as they would have."""
    recorder, launches = _Recorder(max_bytes, max_launches), Captured()
    try:
        with _ARGUMENTS.noting(), hooks.around_launches(recorder.wrap):
            yield launches
    finally:
        for watched in recorder.finish():
            launches.records.append(record := watched.record)
            # With the program's own kernel, a problem knows its device.
            launches += [
                replace(problem_of(record, a), kernel=watched.kernel) for a in record.inputs
            ]


class _Recorder:
    def __init__(self, max_bytes: int, max_launches: int) -> None:
        self._room, self._max_launches = max_bytes, max_launches
        self._watched: dict[object, _Watched] = {}
        self._lock = threading.Lock()
        self._open = True
        self._contexts: set[cl.Context] = set()  # on some drivers, events die with their context

    def wrap(self, enqueue: hooks.Enqueue) -> hooks.Enqueue:
        def recording(
            queue: Any, kernel: Any, global_work_size: Any, local_work_size: Any,
            global_work_offset: Any = None, wait_for: Any = None, g_times_l: bool = False,
            allow_empty_ndrange: bool = False,
        ) -> cl.Event:  # fmt: skip
            sizes, watched = (global_work_size, local_work_size), None
            wait_for = None if wait_for is None else list(wait_for)
            # A launch that is empty or malformed is pyopencl's to deal with.
            with self._lock, contextlib.suppress(ProblemError, ValueError):
                if self._open and isinstance(kernel, cl.Kernel):
                    launch = launch_sizes(*sizes, global_work_offset, g_times_l)
                    watched = self._watch(queue, kernel, *launch, wait_for)
            if watched and not watched.record.launches:
                wait_for = [*(wait_for or ()), *watched.copy.events]
            event = enqueue(
                queue, kernel, *sizes, global_work_offset, wait_for, g_times_l, allow_empty_ndrange
            )
            if watched:
                with self._lock:
                    watched.record.launches += 1
                    watched.untimed.append(event)
                    if watched.record.launches % 64 == 0:
                        watched.add_up_time()
            return event

        return recording

    def finish(self) -> list[_Watched]:
        with self._lock:
            self._open = False
        launched = [watched for watched in self._watched.values() if watched.record.launches]
        deadline = time.monotonic() + _COPY_TIMEOUT_S
        for watched in launched:
            if not watched.copy.is_done_by(deadline):
                watched.record.inputs, watched.record.reason = [], NEVER_STARTED
            watched.add_up_time()
            watched.untimed.clear()
        return launched

    def _watch(
        self,
        queue: Any,
        kernel: cl.Kernel,
        whole: Size,
        local: Size | None,
        offset: Size | None,
        wait_for: Any,
    ) -> _Watched:
        name = kernel.function_name
        key = name, _identity(kernel), whole, local, queue.device
        if key in self._watched:
            return self._watched[key]
        if len(self._watched) >= self._max_launches:
            reason = f"past the limit of {self._max_launches} distinct launches"
            return self._watched.setdefault(
                name, _Watched(Record(name, None, reason=reason), kernel)
            )
        record = Record(name, None, whole, local, offset)
        self._watched[key] = watched = _Watched(record, kernel)
        try:
            self._contexts.add(queue.context)
            limits = limits_in_use(kernel, queue.device)
            record.subject = Subject(code_of(kernel), describe(queue.device), limits)
            values = _values_of(kernel)
            record.scalars = arguments_digest(whole, offset, list(map(hooks.scalar_of, values)))
            watched.copy.begin(queue, values, wait_for, self._room)
            record.inputs, self._room = [watched.copy.args], self._room - watched.copy.size
        except (AutotuneError, cl.Error, MemoryError) as error:
            record.reason = str(error) or "the host ran out of memory"
        return watched


def _values_of(kernel: cl.Kernel) -> list[Any]:
    noted = _ARGUMENTS.of(kernel)
    if len(noted) < kernel.num_args:
        raise ProblemError("some arguments were set before the capture began")
    return [noted[index] for index in range(kernel.num_args)]


def _identity(kernel: cl.Kernel) -> object:
    """`program.name` makes a new kernel object each time, for the same code."""
    notes, key = notes_of(kernel), ("identity", kernel.function_name)
    if key not in notes:
        try:
            notes[key] = code_of(kernel).identity
        except ProblemError:
            notes[key] = None
    return notes[key]
