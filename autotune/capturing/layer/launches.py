"""The distinct launches that the layer has asked about, by kernel."""

import struct
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from autotune.cache.entry import arguments_digest
from autotune.cache.snapshot import Subject
from autotune.capturing.layer import remote
from autotune.capturing.layer.programs import Programs
from autotune.capturing.layer.wire import Kind, Plan, Plans, Question, rule
from autotune.capturing.record import Record
from autotune.errors import ProblemError
from autotune.opencl.devices import describe, limits_in_use
from autotune.sizes import Size

_NO_SIZE = 2**64 - 1
_MOST_QUESTIONS = 1024  # about one kernel by one process, as each holds it up
_SAMPLING = 8  # past the most questions, one more each time the other launches grow by 1/8


class RawArgument(NamedTuple):
    kind: Kind
    size: int
    value: bytes

    @property
    def handle(self) -> int:
        return int.from_bytes(self.value, sys.byteorder)

    @property
    def scalar(self) -> bytes | int | None:
        """As `arguments_digest` takes it."""
        if self.kind is Kind.NO_VALUE:
            return self.size
        return self.value if self.kind is Kind.VALUE else None


@dataclass(eq=False)
class KernelLaunches:
    """One build of a kernel on one device, however many objects the program makes of it."""

    name: str
    subject: Subject | None
    reason: str = ""  # why there is no subject
    launches: dict[object, "DistinctLaunch"] = field(default_factory=dict)
    by_scalars: bool = False  # launches that pass no size are told apart by their scalars
    worth_asking: bool = True
    others: Plan | None = None  # for all launches that the layer does not ask about


@dataclass(eq=False)
class DistinctLaunch:
    kernel: KernelLaunches
    record: Record
    plan: Plan
    samples: list[Plan] = field(default_factory=list)  # for single turns that are timed apart

    @property
    def launches(self) -> int:
        return sum(plan.launches for plan in (self.plan, *self.samples))

    @property
    def device_us(self) -> float:
        """Turns that are not timed yet count like the others."""
        plans = self.plan, *self.samples
        timed = sum(plan.timed for plan in plans)
        return sum(plan.total_ns for plan in plans) / 1000 * self.launches / timed if timed else 0


class Policy(Protocol):
    """What a run does with launches: apply the stored sizes, or capture them."""

    timing: bool
    wants_sources: bool  # even at the price of a new build

    def depends_on_scalars(self, record: Record) -> bool:
        """For a launch that passes no size."""

    def plan(self, launch: DistinctLaunch) -> bool:
        """Fill in the plan of a new launch. False if the kernel's others would get none either."""

    def copy(
        self, launch: DistinctLaunch, question: Question, arguments: Sequence[RawArgument]
    ) -> Sequence[int | str]:
        """At a turn that the plan asks for. What `c/copies.c` is to hear; nothing for no copy."""

    def finish(self) -> None:
        """Bring the records up to date, once the program has ended."""


@dataclass
class _Process:
    """What its handles stand for."""

    driver_settings: Mapping[str, str] = field(default_factory=dict)
    devices: dict[int, remote.Device] = field(default_factory=dict)
    kernels: dict[tuple[int, int], KernelLaunches] = field(default_factory=dict)
    questions: Counter[KernelLaunches] = field(default_factory=Counter)


class Launches:
    def __init__(self, programs: Programs, plans: Plans, policy: Policy) -> None:
        self._programs, self._plans, self._policy = programs, plans, policy
        self._kernels: dict[object, KernelLaunches] = {}
        self._processes = defaultdict[int, _Process](_Process)

    def add_process(self, process: int, driver_settings: Mapping[str, str]) -> None:
        """It replaces any with that number, whose handles mean nothing any more."""
        self._processes[process] = _Process(driver_settings)

    def settings_of(self, process: int) -> Mapping[str, str]:
        return self._processes[process].driver_settings

    def answer(self, question: Question) -> None:
        handle, program = question.word(), question.word()
        code, device, axes, *sides = struct.unpack("12Q", question.blob())  # see c/launches.c
        offset, whole, local = (tuple(sides[start : start + axes]) for start in (0, 3, 6))
        passed = None if local[0] == _NO_SIZE else local
        arguments = [
            RawArgument(Kind(question.word()), question.word(), question.blob())
            for _ in range(question.word())
        ]
        process = self._processes[question.process]
        if (code, device) not in process.kernels:
            process.kernels[code, device] = self._kernel(question, handle, program, device)
        kernel = process.kernels[code, device]
        if not kernel.subject:
            others = self._others(kernel)
            question.answer(others.number, others.number, rule(False, others), "")
            return
        launch = self._launch(kernel, whole, passed, offset, arguments)
        launch.record.driver_settings = process.driver_settings
        process.questions[kernel] += 1
        crowd = None
        if process.questions[kernel] >= _MOST_QUESTIONS or not kernel.worth_asking:
            # A launch that is repeated often is soon among the sample, and gets a plan of its own.
            crowd = self._others(kernel)
            crowd.ask_after = crowd.launches + _SAMPLING + crowd.launches // _SAMPLING
        turn, copy = launch.plan, None
        if turn.launches >= turn.ask_after:
            launch.samples.append(turn := self._plans.new())
            copy = self._policy.copy(launch, question, arguments)
        question.answer(
            launch.plan.number, turn.number, rule(kernel.by_scalars, crowd), *copy or [""]
        )

    def records(self) -> Iterator[Record]:
        """Of those that ran, with their counts as they are now."""
        for kernel in self._kernels.values():
            launches = list(kernel.launches.values())
            if kernel.others:
                reason = kernel.reason or f"past the limit of {_MOST_QUESTIONS} distinct launches"
                record = Record(kernel.name, kernel.subject, reason=reason)
                launches.append(DistinctLaunch(kernel, record, kernel.others))
            for launch in (launch for launch in launches if launch.launches):
                record = launch.record
                record.launches, record.device_us = launch.launches, launch.device_us
                record.first_us = launch.samples[0].total_ns / 1000 if launch.samples else 0
                yield record

    def _launch(
        self,
        kernel: KernelLaunches,
        whole: Size,
        local: Size | None,
        offset: Size,
        arguments: Sequence[RawArgument],
    ) -> DistinctLaunch:
        scalars = arguments_digest(whole, offset, [argument.scalar for argument in arguments])
        start = offset if any(offset) else None
        record = Record(kernel.name, kernel.subject, whole, local, start, scalars)
        if 0 in (*whole, *(local or ())) or max(whole) >= 2**63:
            record.global_size, record.reason = None, "the launch is empty or malformed"
        elif not (local or kernel.by_scalars):
            kernel.by_scalars = self._policy.depends_on_scalars(record)
        key = record.global_size, local, scalars if kernel.by_scalars and not local else ""
        if key not in kernel.launches:
            kernel.launches[key] = DistinctLaunch(kernel, record, self._plans.new())
            if record.global_size:
                kernel.worth_asking = self._policy.plan(kernel.launches[key])
        return kernel.launches[key]

    def _others(self, kernel: KernelLaunches) -> Plan:
        kernel.others = kernel.others or self._plans.new()
        return kernel.others

    def _kernel(
        self, question: Question, handle: int, program: int, device_handle: int
    ) -> KernelLaunches:
        devices = self._processes[question.process].devices
        if device_handle not in devices:
            devices[device_handle] = remote.Device(question, device_handle)
        device: Any = devices[device_handle]
        theirs: Any = remote.Kernel(question, handle)
        name = theirs.function_name
        try:
            code = self._programs.code(program, name)
        except ProblemError as error:
            return self._kernels.setdefault(
                (name, str(error)), KernelLaunches(name, None, str(error))
            )
        subject = Subject(code, describe(device), limits_in_use(theirs, device))
        return self._kernels.setdefault(subject.key, KernelLaunches(name, subject))
