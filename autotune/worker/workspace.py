"""What the worker holds on its device, and the requests that it serves."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyopencl as cl

from autotune.errors import AutotuneError, BuildError, ProblemError
from autotune.kernel.code import Code
from autotune.opencl import builds, devices
from autotune.opencl.arguments import Array, ImageLayout, Local, Sampler
from autotune.opencl.builds import BuildInfo
from autotune.opencl.driver_check import check_driver
from autotune.opencl.driver_choice import driver_choice, with_probe
from autotune.opencl.inspector import Expectation, Finding, Inspector, Lane
from autotune.opencl.memory import Memory
from autotune.opencl.signature import DType
from autotune.sizes import Size
from autotune.worker.channel import Channel

_STAGING_BYTES = 2 << 20
_FLUSH_BYTES = 256 << 20  # drivers under-report their caches: 4 MB for one of 50

Slot = int  # names one Memory
BuildKey = tuple[tuple[str, str], ...]  # the macros that tuning adds


class DriverError(AutotuneError):
    """The driver failed a command after accepting it."""


class Refused(AutotuneError):
    """The driver would not start a launch."""


@dataclass(frozen=True)
class Job:
    build: BuildKey
    global_size: Size
    local_size: Size | None
    offset: Size | None
    args: tuple[Slot | Local | Sampler | ImageLayout | bytes | None, ...]
    copies: tuple[tuple[Slot, Slot], ...] = ()  # to, from: made before each launch
    fills: tuple[tuple[Slot, int], ...] = ()


class Connection:
    """A device's context, kept from one problem to the next."""

    def __init__(self, device: cl.Device) -> None:
        self.context = devices.make_context(device)
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        self.queue = cl.CommandQueue(self.context, properties=profiling)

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


class Bench:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._connections: dict[devices.DeviceInfo, Connection] = {}
        self.clear()

    def clear(self) -> None:
        """Free all that belongs to a problem."""
        self._finish()
        self._builds: dict[BuildKey, tuple[cl.Program, cl.Kernel, Code, BuildInfo]] = {}
        self._memory: dict[Slot, Memory] = {}
        self._expected: dict[int, Expectation] = {}
        self._flush: tuple[Memory, cl.Buffer] | None = None

    def list_devices(self) -> list[devices.DeviceInfo]:
        return list(devices.list_devices())

    def select(self, choice: devices.DeviceChoice, pyopencl_ctx: str | None) -> devices.DeviceInfo:
        self._info, self._device = devices.select(choice, pyopencl_ctx)
        return self._info

    def connect(self) -> None:
        if self._info not in self._connections:
            self._connections[self._info] = Connection(self._device)
        self._connection = self._connections[self._info]
        self._queue = self._connection.queue

    def check_driver(self) -> list[str]:
        return check_driver(self._queue)

    def build(self, key: BuildKey, code: Code, probed: bool = False) -> BuildInfo:
        """`probed` prepares for `driver_choice`."""
        program = None
        if probed and (both := with_probe(code, self._device)):
            with contextlib.suppress(BuildError):  # the plain code gives the log that users need
                program = builds.compile_code(self._connection.context, both)
        program = program or builds.compile_code(self._connection.context, code)
        kernel = builds.find_kernel(program, code.name)
        self._builds[key] = program, kernel, code, builds.read_build(kernel, self._device)
        return self._builds[key][3]

    def compile(self, code: Code) -> tuple[bytes, BuildInfo]:
        """Build for another worker."""
        info = self.build((), code)
        return self._builds.pop(())[0].binaries[0], info

    def adopt(self, key: BuildKey, code: Code, binary: bytes, info: BuildInfo) -> BuildInfo:
        """A binary comes with its `info`, as it may no longer name its arguments."""
        program = builds.compile_code(self._connection.context, code, binary)
        self._builds[key] = program, cl.Kernel(program, code.name), code, info
        return info

    def resolve_type(self, key: BuildKey, type_name: str) -> DType | None:
        return builds.resolve_type(self._queue, self._builds[key][2], type_name)

    def driver_choice(self, job: Job) -> Size | None:
        _, kernel, code, info = self._builds[job.build]
        args = self._bind(job)
        return driver_choice(self._queue, code, kernel, info, args, job.global_size, job.offset)

    def load(
        self,
        slot: Slot,
        size: int,
        image: ImageLayout | None,
        guarded: bool,
        slack: int,
        zero: bool,
    ) -> bytes:
        """Unless it is all zeros, the data follows the request. Returns its fingerprint."""
        chunks = self._receive(0 if zero else size)
        inspector = self._connection.inspector
        try:
            memory = Memory(self._queue, size, image, inspector.guards if guarded else None, slack)
            memory.reset(0) if zero else memory.write(chunks)
            self._memory[slot] = memory
            return inspector.inspect([(memory, None)])[0].fingerprint
        except (cl.Error, MemoryError, ValueError) as error:
            what, remedy = ("image", " or another format") if image else ("buffer", "")
            raise ProblemError(
                f"The device cannot hold this {what} of {size:,} bytes ({error}). "
                f"Tune with less data{remedy}."
            ) from None
        finally:
            for _ in chunks:  # keep the conversation in step
                pass

    def duplicate(self, slot: Slot, original: Slot) -> None:
        self._memory[slot] = Memory(self._queue, self._memory[original].size)
        self._memory[slot].reset(self._memory[original])

    def free(self, slots: Sequence[Slot]) -> None:
        self._finish()
        for slot in slots:
            del self._memory[slot]

    def read(self, slot: Slot, windows: Sequence[tuple[int, int]]) -> Array:
        return np.concatenate([self._memory[slot].read(*window) for window in windows])

    def expect(self, index: int, slot: Slot, lanes: Sequence[Lane], record_bytes: int) -> None:
        inspector = self._connection.inspector
        self._expected[index] = inspector.expect(self._memory[slot], lanes, record_bytes)

    def check(
        self, job: Job, slots: Mapping[int, Slot], compare: Sequence[int]
    ) -> tuple[float, dict[int, Finding]]:
        """Launch once, and inspect the memory that `slots` gives for each argument index."""
        (time_us,) = self.time([job], [0], cold=False)
        jobs = [
            (self._memory[slot], self._expected[index] if index in compare else None)
            for index, slot in slots.items()
        ]
        findings = self._connection.inspector.inspect(jobs)
        for (memory, _), finding in zip(jobs, findings, strict=True):
            if finding.stray_at is not None:
                memory.mend_guards()
        return time_us, dict(zip(slots, findings, strict=True))

    def time(self, jobs: Sequence[Job], order: Sequence[int], cold: bool) -> list[float]:
        """All launches are queued before any is waited for, as waiting slows the next one."""
        events = []
        bound: list[tuple[object, list[Any]]] = [(None, [])]  # keeps samplers alive
        for job in (jobs[number] for number in order):
            for slot, source in job.copies:
                self._memory[slot].reset(self._memory[source])
            for slot, word in job.fills:
                self._memory[slot].reset(word)
            if cold:
                self._flush_cache()
            if bound[-1][0] != (job.build, job.args):
                bound.append(((job.build, job.args), self._bind(job)))
            kernel = self._builds[job.build][1]
            try:
                sizes = job.global_size, job.local_size, job.offset
                events.append(cl.enqueue_nd_range_kernel(self._queue, kernel, *sizes))
            except cl.Error as error:
                self._queue.finish()  # raises if the context is broken rather than unwilling
                raise Refused(f"the driver refused it: {error}") from None
        cl.wait_for_events(events)
        return [(event.profile.end - event.profile.start) / 1000 for event in events]

    def _finish(self) -> None:
        """Before freeing: on a CPU, a queued copy would find its pages unmapped."""
        for connection in self._connections.values():
            connection.queue.finish()

    def _bind(self, job: Job) -> list[Any]:
        _, kernel, _, info = self._builds[job.build]
        values = [self._value(arg) for arg in job.args]
        for parameter, value in zip(info.signature, values, strict=True):
            try:
                kernel.set_arg(parameter.index, value)
            except cl.Error as error:
                raise ProblemError(
                    f"The driver rejects {parameter}: {error}. Pass a value of that type and size."
                ) from None
        return values

    def _value(self, arg: object) -> Any:
        if isinstance(arg, Slot):
            return self._memory[arg].handle
        if isinstance(arg, Local):
            return cl.LocalMemory(arg.size)
        if isinstance(arg, Sampler):
            return cl.Sampler(self._connection.context, *vars(arg).values())
        if isinstance(arg, ImageLayout):  # a stand-in that is never read
            form = cl.ImageFormat(arg.channel_order, arg.channel_type)
            shape = (2,) * len(arg.shape)
            return cl.create_image(self._connection.context, cl.mem_flags.READ_WRITE, form, shape)
        return arg

    def _flush_cache(self) -> None:
        """By reading: lines left dirty would be written back during the timed launch."""
        if not self._flush:
            memory = Memory(self._queue, min(_FLUSH_BYTES, self._info.buffer_bytes // 4))
            memory.reset(1)
            self._flush = memory, cl.Buffer(self._connection.context, cl.mem_flags.READ_WRITE, 64)
        self._connection.inspector.enqueue(self._flush[0], None, self._flush[1], 0)

    def _receive(self, size: int) -> Iterator[Array]:
        for start in range(0, size, _STAGING_BYTES):
            chunk = self._connection.staging[: size - start]
            self._channel.fill(chunk)
            yield chunk
