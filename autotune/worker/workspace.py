"""What the worker holds on its device, and launching with it."""

import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyopencl as cl

from autotune.errors import AutotuneError, ProblemError
from autotune.kernel.code import Code
from autotune.opencl import devices
from autotune.opencl.arguments import Array, ImageLayout, Local, Sampler
from autotune.opencl.builds import BuildInfo
from autotune.opencl.events import wait_for
from autotune.opencl.inspector import Expectation, Inspector
from autotune.opencl.memory import Memory, Span
from autotune.sizes import Size
from autotune.space.split import split
from autotune.worker.channel import Channel

_STAGING_BYTES = 2 << 20
_FLUSH_BYTES = 256 << 20  # drivers under-report their caches: 4 MB for one of 50

Slot = int  # names one Memory
BuildKey = tuple[tuple[str, str], ...]  # the macros that tuning adds


class Refused(AutotuneError):
    """The driver would not start a launch."""


@dataclass(frozen=True)
class Reset:
    slot: Slot
    source: Slot | None = None
    word: int = 0  # repeated, if there is no source
    span: Span | None = None  # else all of it


@dataclass(frozen=True)
class Job:
    """A launch as the worker gets it."""

    build: BuildKey
    global_size: Size
    local_size: Size | None
    offset: Size | None
    args: tuple[Slot | Local | Sampler | ImageLayout | bytes | None, ...]
    resets: tuple[Reset, ...] = ()  # made in order, before each launch
    split: bool = False
    timed_by_host: bool = False  # the device's timer cannot be trusted

    @property
    def parts(self) -> Sequence[tuple[Size, Size | None, Size | None]]:
        """The global size, local size and offset of each launch."""
        if self.split and self.local_size:
            return split(self.global_size, self.local_size, self.offset)
        return [(self.global_size, self.local_size, self.offset)]


@dataclass(frozen=True)
class Built:
    program: cl.Program
    kernel: cl.Kernel
    code: Code
    info: BuildInfo


class Connection:
    """A device's context, kept from one problem to the next."""

    def __init__(self, device: cl.Device) -> None:
        self.device, self.context = device, devices.make_context(device)
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        self.queue = cl.CommandQueue(self.context, properties=profiling)
        self.timer_passed = False

    @cached_property
    def inspector(self) -> Inspector:
        return Inspector(self.queue)

    @cached_property
    def staging(self) -> Array:
        """Pinned, so that uploads run at the speed of the bus."""
        buffer = cl.Buffer(self.context, cl.mem_flags.ALLOC_HOST_PTR, _STAGING_BYTES)
        flags: Any = cl.map_flags.READ | cl.map_flags.WRITE
        mapped: Array = cl.enqueue_map_buffer(
            self.queue, buffer, flags, 0, (_STAGING_BYTES,), np.dtype(np.uint8)
        )[0]
        return mapped


class Workspace:
    connection: Connection  # to the device in use

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._connections: dict[devices.DeviceInfo, Connection] = {}
        self.compiler = ThreadPoolExecutor(1)
        self.building: Future[BuildInfo] | None = None
        self.clear()

    def connect(self, device: devices.DeviceInfo) -> None:
        if device not in self._connections:
            self._connections[device] = Connection(devices.list_devices()[device])
        self.connection = self._connections[device]

    def clear(self) -> None:
        """Free all that belongs to a problem."""
        if self.building:  # or it would add its kernel to the next problem's
            wait([self.building])
        self.finish()
        self.builds: dict[BuildKey, Built] = {}
        self.memory: dict[Slot, Memory] = {}
        self.expectations: dict[Slot, Expectation] = {}
        self._flush: tuple[Memory, cl.Buffer] | None = None

    def finish(self) -> None:
        """Before freeing: on a CPU, a queued copy would find its pages unmapped."""
        for connection in self._connections.values():
            connection.queue.finish()

    def launch(self, jobs: Iterable[Job], cold: bool = False) -> list[float]:
        """Microseconds of each. All are queued before any is waited for, which slows the next."""
        queue, events, flushes, host_us = self.connection.queue, [], [], []
        bound: list[tuple[object, list[Any]]] = [(None, [])]  # keeps samplers alive
        for job in jobs:
            for reset in job.resets:
                source = reset.word if reset.source is None else self.memory[reset.source]
                self.memory[reset.slot].reset(source, reset.span)
            if cold:
                flushes.append(self._flush_cache())
            if bound[-1][0] != (job.build, job.args):
                bound.append(((job.build, job.args), self.set_args(job)))
            kernel = self.builds[job.build].kernel
            if job.timed_by_host:
                queue.finish()
            began = time.perf_counter()
            try:
                events.append([cl.enqueue_nd_range_kernel(queue, kernel, *p) for p in job.parts])
            except cl.Error as error:
                queue.finish()  # raises if the context is broken rather than unwilling
                raise Refused(f"the driver refused it: {error}") from None
            if job.timed_by_host:
                queue.finish()
                host_us.append((time.perf_counter() - began) * 1e6)
        wait_for([*flushes, *(event for parts in events for event in parts)])
        return host_us or [
            (parts[-1].profile.end - parts[0].profile.start) / 1000 for parts in events
        ]

    def set_args(self, job: Job) -> list[Any]:
        """Returns the values that were set."""
        built = self.builds[job.build]
        values = [self._value(arg) for arg in job.args]
        for info, value in zip(built.info.signature, values, strict=True):
            try:
                built.kernel.set_arg(info.index, value)
            except cl.Error as error:
                raise ProblemError(
                    f"The driver rejects {info}: {error}. Pass a value of that type and size."
                ) from None
        return values

    def receive(self, size: int) -> Iterator[Array]:
        """The data that follows a request, in chunks that share one piece of memory."""
        for start in range(0, size, _STAGING_BYTES):
            chunk = self.connection.staging[: size - start]
            self._channel.fill(chunk)
            yield chunk

    def _value(self, arg: object) -> Any:
        context = self.connection.context
        if isinstance(arg, Slot):
            return self.memory[arg].handle
        if isinstance(arg, Local):
            return cl.LocalMemory(arg.size)
        if isinstance(arg, Sampler):
            return cl.Sampler(context, *vars(arg).values())
        if isinstance(arg, ImageLayout):  # a stand-in that is never read
            form = cl.ImageFormat(arg.channel_order, arg.channel_type)
            return cl.create_image(context, cl.mem_flags.READ_WRITE, form, (2,) * len(arg.shape))
        return arg

    def _flush_cache(self) -> cl.Event:
        """By reading: lines left dirty would be written back during the timed launch."""
        connection = self.connection
        if not self._flush:
            size = min(_FLUSH_BYTES, connection.device.max_mem_alloc_size // 4)
            (memory := Memory(connection.queue, size)).reset(1)
            self._flush = memory, cl.Buffer(connection.context, cl.mem_flags.READ_WRITE, 64)
        return connection.inspector.enqueue(self._flush[0], None, self._flush[1], 0)
