"""All that a worker can be asked. `serve` runs in the worker, and what it returns is the reply."""

import contextlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import numpy as np
import pyopencl as cl

from autotune.errors import BuildError, ProblemError
from autotune.kernel.code import Code
from autotune.kernel.signature import DType
from autotune.opencl import builds, devices
from autotune.opencl.arguments import Array, ImageLayout
from autotune.opencl.builds import BuildInfo
from autotune.opencl.devices import DeviceInfo
from autotune.opencl.driver_check import check_driver
from autotune.opencl.driver_choice import driver_choice, with_probe
from autotune.opencl.inspector import Inspection, Lane
from autotune.opencl.local_scratch import Overrun, Scratch
from autotune.opencl.memory import Beyond, Memory, Span
from autotune.opencl.timer import timer_fault
from autotune.sizes import Size
from autotune.worker.workspace import BuildKey, Built, Job, Slot, Workspace

Reply = TypeVar("Reply", covariant=True)


class Request(Protocol[Reply]):
    def serve(self, workspace: Workspace) -> Reply: ...


# Devices


class ListDevices:
    def serve(self, workspace: Workspace) -> list[DeviceInfo]:
        return list(devices.list_devices())


@dataclass(frozen=True)
class FindDevice:
    choice: DeviceInfo | int | str | None
    pyopencl_ctx: str | None

    def serve(self, workspace: Workspace) -> DeviceInfo:
        return devices.select(self.choice, self.pyopencl_ctx)[0]


@dataclass(frozen=True)
class Connect:
    device: DeviceInfo

    def serve(self, workspace: Workspace) -> None:
        workspace.connect(self.device)


class CheckDriver:
    def serve(self, workspace: Workspace) -> list[str]:
        faults = check_driver(workspace.connection.queue)
        return [*faults, *filter(None, [CheckTimer().serve(workspace)])]


class CheckTimer:
    def serve(self, workspace: Workspace) -> str:
        connection = workspace.connection
        if connection.timer_passed:
            return ""
        fault = timer_fault(connection.queue, connection.inspector.helper("spin"))
        connection.timer_passed = not fault
        return fault


# Builds


@dataclass(frozen=True)
class Build:
    key: BuildKey
    code: Code
    probed: bool = False  # prepare for FindDriverChoice

    def serve(self, workspace: Workspace) -> BuildInfo:
        context, device = workspace.connection.context, workspace.connection.device
        program = None
        if self.probed and (both := with_probe(self.code, device)):
            with contextlib.suppress(BuildError):  # the plain code gives the log that users need
                program = builds.compile_code(context, both)
        program = program or builds.compile_code(context, self.code)
        kernel = builds.find_kernel(program, self.code.name)
        info = builds.read_build(kernel, device)
        workspace.builds[self.key] = Built(program, kernel, self.code, info)
        return info


@dataclass(frozen=True)
class StartBuild:
    """On a thread, so that data can be uploaded until FinishBuild."""

    build: Build

    def serve(self, workspace: Workspace) -> None:
        workspace.building = workspace.compiler.submit(self.build.serve, workspace)


class FinishBuild:
    def serve(self, workspace: Workspace) -> BuildInfo:
        assert workspace.building
        return workspace.building.result()


@dataclass(frozen=True)
class BuildBinary:
    """Build for another worker."""

    code: Code

    def serve(self, workspace: Workspace) -> tuple[bytes, BuildInfo]:
        info = Build((), self.code).serve(workspace)
        return workspace.builds.pop(()).program.binaries[0], info


@dataclass(frozen=True)
class LoadBinary:
    key: BuildKey
    code: Code
    binary: bytes
    info: BuildInfo  # a binary may no longer name its arguments

    def serve(self, workspace: Workspace) -> BuildInfo:
        program = builds.compile_code(workspace.connection.context, self.code, self.binary)
        kernel = cl.Kernel(program, self.code.name)
        workspace.builds[self.key] = Built(program, kernel, self.code, self.info)
        return self.info


@dataclass(frozen=True)
class TimeLateCompile:
    """PoCL makes machine code only for a launch, or when it is asked for a binary."""

    key: BuildKey

    def serve(self, workspace: Workspace) -> float:
        began = time.perf_counter()
        if builds.is_pocl(workspace.connection.context):
            workspace.builds[self.key].program.get_info(cl.program_info.BINARIES)
        return time.perf_counter() - began


@dataclass(frozen=True)
class ResolveType:
    code: Code
    type_name: str

    def serve(self, workspace: Workspace) -> DType | None:
        return builds.resolve_type(workspace.connection.queue, self.code, self.type_name)


@dataclass(frozen=True)
class FindDriverChoice:
    job: Job

    def serve(self, workspace: Workspace) -> Size | None:
        job, built = self.job, workspace.builds[self.job.build]
        args, queue = workspace.set_args(job), workspace.connection.queue
        bare = workspace.connection.inspector.helper("report_size")
        return driver_choice(
            queue, built.code, built.kernel, built.info, args, bare, job.global_size, job.offset
        )


# Memory


@dataclass(frozen=True)
class Upload:
    """Unless it is all zeros, the data follows the request. The reply is its fingerprint."""

    slot: Slot
    size: int
    zero: bool
    image: ImageLayout | None = None
    guarded: bool = False
    slack: int = 0

    def serve(self, workspace: Workspace) -> bytes:
        chunks = workspace.receive(0 if self.zero else self.size)
        queue, inspector = workspace.connection.queue, workspace.connection.inspector
        try:
            guards = inspector.guards if self.guarded else None
            memory = Memory(queue, self.size, self.image, guards, self.slack)
            memory.reset(0) if self.zero else memory.write(chunks)
            workspace.memory[self.slot] = memory
            return inspector.inspect([(memory, None)])[0].fingerprint
        except (cl.Error, MemoryError, ValueError) as error:
            what, remedy = ("image", " or another format") if self.image else ("buffer", "")
            raise ProblemError(
                f"The device cannot hold this {what} of {self.size:,} bytes ({error}). "
                f"Tune with less data{remedy}."
            ) from None
        finally:
            for _ in chunks:  # keep the conversation in step
                pass


@dataclass(frozen=True)
class Duplicate:
    slot: Slot
    original: Slot

    def serve(self, workspace: Workspace) -> None:
        original = workspace.memory[self.original]
        workspace.memory[self.slot] = copy = Memory(workspace.connection.queue, original.size)
        copy.reset(original)


@dataclass(frozen=True)
class Read:
    slot: Slot
    windows: Sequence[tuple[int, int]]  # ranges of bytes

    def serve(self, workspace: Workspace) -> Array:
        memory = workspace.memory[self.slot]
        return np.concatenate([memory.read(*window) for window in self.windows])


@dataclass(frozen=True)
class Free:
    slots: Sequence[Slot]

    def serve(self, workspace: Workspace) -> None:
        workspace.finish()
        for slot in self.slots:
            del workspace.memory[slot]
            workspace.expectations.pop(slot, None)


class Clear:
    def serve(self, workspace: Workspace) -> None:
        workspace.clear()


# Launches


@dataclass(frozen=True)
class Expect:
    """Let other memory be compared with this slot, number by number."""

    slot: Slot
    lanes: Sequence[Lane]
    record_bytes: int

    def serve(self, workspace: Workspace) -> None:
        inspector, memory = workspace.connection.inspector, workspace.memory[self.slot]
        workspace.expectations[self.slot] = inspector.expect(memory, self.lanes, self.record_bytes)


@dataclass(frozen=True)
class Inspect:
    """Fingerprint each slot, look at its guards, and compare it with the slot that it maps to."""

    slots: Mapping[Slot, Slot | None]

    def serve(self, workspace: Workspace) -> list[Inspection]:
        pairs = [
            (workspace.memory[slot], None if expected is None else workspace.expectations[expected])
            for slot, expected in self.slots.items()
        ]
        inspections = workspace.connection.inspector.inspect(pairs)
        for (memory, _), inspection in zip(pairs, inspections, strict=True):
            if inspection.stray_at is not None:
                memory.mend_guards()
        return inspections


@dataclass(frozen=True)
class FindChanges:
    slot: Slot
    original: Slot | None  # None for zeros

    def serve(self, workspace: Workspace) -> Span:
        before = None if self.original is None else workspace.memory[self.original]
        return workspace.connection.inspector.changed_span(workspace.memory[self.slot], before)


@dataclass(frozen=True)
class LaunchAndInspect:
    job: Job
    inspect: Inspect
    beyond: Beyond | None = None  # put past each buffer's end, in place of its guard

    def serve(self, workspace: Workspace) -> tuple[float, list[Inspection]]:
        refilled = [workspace.memory[slot] for slot in self.inspect.slots] if self.beyond else []
        for memory in refilled:
            memory.fill_back_guard(self.beyond)  # type: ignore[arg-type]
        (time_us,) = workspace.launch([self.job])
        for memory in refilled:
            memory.mend_guards()
        return time_us, self.inspect.serve(workspace)


@dataclass(frozen=True)
class Time:
    jobs: Sequence[Job]  # in the order of launching
    cold: bool

    def serve(self, workspace: Workspace) -> list[float]:
        return workspace.launch(self.jobs, self.cold)


# Local memory

_SCRATCH: Slot = -1  # sessions count their slots from 0


@dataclass(frozen=True)
class Restore:
    copies: Sequence[tuple[Slot, Slot]]  # to, from

    def serve(self, workspace: Workspace) -> None:
        for slot, source in self.copies:
            workspace.memory[slot].reset(workspace.memory[source])


@dataclass(frozen=True)
class FindLocalOverrun:
    """Launch a guarded copy. The job lacks its first two arguments, which are added here."""

    job: Job
    scratch: Scratch
    inspect: Inspect

    def serve(self, workspace: Workspace) -> tuple[Overrun | None, list[Inspection]]:
        queue, scratch = workspace.connection.queue, self.scratch
        while True:
            memory = self._memory(workspace, scratch.total_bytes)
            scratch.prepare(queue, memory)
            workspace.launch([replace(self.job, args=(_SCRATCH, scratch.runs, *self.job.args))])
            arrays = scratch.arrays(memory)
            # The driver's figure leaves out an array that it has optimised away.
            if (largest := int(arrays["size"].max())) <= scratch.room:
                break
            scratch = replace(scratch, room=largest)
        for slot in self.job.args:
            if isinstance(slot, Slot):
                workspace.memory[slot].mend_guards()
        return scratch.overrun(memory, arrays), self.inspect.serve(workspace)

    @staticmethod
    def _memory(workspace: Workspace, size: int) -> Memory:
        if _SCRATCH not in workspace.memory or workspace.memory[_SCRATCH].size < size:
            queue, guards = workspace.connection.queue, workspace.connection.inspector.guards
            # With guards, it is also fenced off from the heap of a CPU.
            workspace.memory[_SCRATCH] = Memory(queue, size + (1 << 20), guards=guards)
        return workspace.memory[_SCRATCH]
