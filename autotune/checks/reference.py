"""Whether a launch's output is right, and what must be restored before each launch."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from autotune.checks import advice, tolerance
from autotune.errors import CheckError, ProblemError
from autotune.opencl.arguments import Array, Data
from autotune.opencl.inspector import CHUNK_BYTES, Finding, Lane
from autotune.opencl.signature import DType, lanes
from autotune.problem import call
from autotune.worker.session import Launch, Session
from autotune.worker.workspace import Job, Slot

POISON = 0x7F7F7F7F  # unlikely as a result, whatever the type

Start = Literal["original", "as left"] | int  # what the outputs hold; an int is repeated


@dataclass(frozen=True)
class Outcome:
    time_us: float
    changed: frozenset[int]
    fault: str = ""  # empty if the output is right
    overran: bool = False
    escaped: bool = False  # it may have damaged other memory
    vouched: bool = True  # the fault is against a reference from the user


@dataclass(frozen=True)
class _Target:
    slot: Slot
    size: int
    dtype: DType
    plan: Sequence[Lane]


class Checker:
    """Compares with the user's reference values, and elsewhere with an adopted launch."""

    def __init__(self, session: Session) -> None:
        self._session, self._problem = session, session.problem
        self.written: set[int] = set()  # argument indexes
        self.overwrites = False  # the output does not depend on what it held before
        self.given: dict[int, Data | None] = {}  # None: not to be compared
        self.observed: list[Any] = []  # the right value of `observe`, once known
        self.forget()

    def forget(self) -> None:
        """Drop what lives in the worker."""
        self._targets: dict[int, _Target] = {}
        self.adopted = False

    @property
    def has_values(self) -> bool:
        """The user said what the output is, rather than which size gives it."""
        return not isinstance(self._problem.reference, tuple | None)

    def read_reference(self, launch: Launch) -> None:
        reference = self._problem.reference
        if not isinstance(reference, Mapping):
            self.observed = [reference] if self.has_values else []
            return
        for index in reference:
            if index not in range(len(launch.args)) or not isinstance(launch.args[index], Data):
                raise ProblemError(
                    f"The reference names argument {index!r}, which is not a buffer or an image. "
                    f"Use one of the indexes {list(launch.memory)}."
                )
        if self._problem.observe:
            values = {index: np.asarray(value) for index, value in reference.items()}
            self.observed = [self._observe(launch, values)]
            return
        for index, value in reference.items():
            data, parameter = launch.args[index], launch.info.signature[index]
            assert isinstance(data, Data)
            self.given[launch.args.index(data)] = (
                None
                if value is None
                else tolerance.as_expected(value, launch.given[index], data, parameter)
            )

    def job(self, launch: Launch, start: Start) -> Job:
        session, job = self._session, self._session.job(launch)
        outputs = [data for index, data in launch.memory.items() if index in self.written]
        if start == "as left":
            return job
        if isinstance(start, int):
            return replace(job, fills=tuple((session.slot(data), start) for data in outputs))
        return replace(
            job,
            fills=tuple((session.slot(data), 0) for data in outputs if data.zero),
            copies=tuple((session.slot(d), session.slot(d, False)) for d in outputs if not d.zero),
        )

    def run(self, launch: Launch, timeout_s: float, start: Start | None = None) -> Outcome:
        session, memory = self._session, launch.memory
        for index, expected in self.given.items():
            if expected and index not in self._targets:
                self._expect(
                    index, memory[index], session.slot(expected, False), expected.array.dtype
                )
        if start is None:  # poison shows up a size that leaves out the parts that are zero anyway
            start = POISON if self.overwrites else "original"
        job = self.job(launch, start)
        slots = {index: session.slot(data) for index, data in memory.items()}
        request = job, slots, self._comparable(launch)
        time_us, findings = session.worker.call("check", *request, timeout_s=timeout_s)
        changed = {
            i for i, f in findings.items() if f.fingerprint != session.fingerprints[slots[i]]
        }
        outcome = self._judge(launch, findings, Outcome(time_us, frozenset(changed)))
        strangers = changed - self.written
        if self.adopted and not self._problem.observe:
            # The adopted launch left these alone, so the originals are what is right.
            if new := strangers - self._targets.keys() - self.given.keys():
                for index in new:
                    data = memory[index]
                    self._expect(index, data, session.slot(data, False), data.array.dtype)
                session.reload([memory[index] for index in strangers])
                return self.run(launch, timeout_s, start)
            if outcome.fault:
                session.reload([memory[index] for index in strangers])
                return outcome
        self.written |= strangers
        self.overwrites = self.overwrites and not strangers
        return outcome

    def adopt(self, launch: Launch, outcome: Outcome) -> None:
        """Take what this launch has just left behind as right, where the user gave no value."""
        self.adopted = True
        if self._problem.observe:
            self.observed = self.observed or [self._observe_device(launch, outcome)]
            with contextlib.suppress(ProblemError):  # it need not make sense of unwritten output
                if not self._observed_fault(self._observe(launch, {}), launch, outcome):
                    raise CheckError(advice.observes_nothing())
            return
        for index in outcome.changed - self.given.keys():
            data = launch.memory[index]
            self._expect(index, data, self._session.snapshot(data), data.array.dtype)

    @property
    def sees_all(self) -> bool:
        """Everything written is compared, and is the same memory for every candidate."""
        return not self._problem.observe and self.written <= self._targets.keys()

    def _comparable(self, launch: Launch) -> list[int]:
        found = []
        for index, target in self._targets.items():
            data = launch.memory.get(index)
            if data and data.raw.nbytes == target.size:
                found.append(index)
            elif self.given.get(index) or (index in self.written and not self.has_values):
                raise ProblemError(
                    f"The length of {launch.info.signature[index]} depends on the candidate, so "
                    "outputs cannot be compared as they are. Give `observe`, a function from the "
                    "arguments to the value that matters, such as lambda args: args[1].sum()."
                )
        return found

    def _judge(self, launch: Launch, findings: Mapping[int, Finding], outcome: Outcome) -> Outcome:
        for index, finding in findings.items():
            if finding.stray_at is not None:
                array = launch.memory[index].array
                fault = (
                    f"writes outside {launch.info.signature[index]}: "
                    f"index {finding.stray_at // array.itemsize} of {array.size}"
                )
                escaped = any(finding.escaped for finding in findings.values())
                return replace(outcome, fault=fault, overran=True, escaped=escaped)
        for index in sorted(findings, key=lambda index: index not in self.given):
            if (offset := findings[index].differs_at) is not None:
                fault = f"{launch.info.signature[index]}, {self._describe(launch, index, offset)}"
                vouched = index in self.given or isinstance(self._problem.reference, tuple)
                return replace(outcome, fault=fault, vouched=vouched)
        if not self.observed:
            return outcome
        found = self._observed_fault(self._observe_device(launch, outcome), launch, outcome)
        vouched = self._problem.reference is not None
        return replace(
            outcome, fault=f"the observed value {found}" if found else "", vouched=vouched
        )

    def _observed_fault(self, got: Any, launch: Launch, outcome: Outcome) -> str | None:
        rtol = self._problem.rtol
        if rtol is None:  # a float32 result is no better for being summed as float64
            dtypes = [launch.memory[index].array.dtype for index in outcome.changed]
            sizes = [k.itemsize for dtype in dtypes for _, k, _ in lanes(dtype) if k.kind == "f"]
            rtol = tolerance.DEFAULT_RTOL.get(min(sizes, default=0))
        return tolerance.value_difference(got, self.observed[0], rtol, self._problem.atol)

    def _expect(self, index: int, data: Data, slot: Slot, dtype: DType) -> None:
        dtype = dtype if data.record is None else data.record
        windows = tolerance.sample_windows(data.raw.nbytes, dtype.itemsize)
        after = self._session.worker.call("read", slot, windows)
        before = np.concatenate([data.raw[start:stop] for start, stop in windows])
        plan = tolerance.plan_lanes(dtype, after, before, self._problem.rtol, self._problem.atol)
        self._session.worker.call("expect", index, slot, plan, dtype.itemsize)
        self._targets[index] = _Target(slot, data.raw.nbytes, dtype, plan)

    def _describe(self, launch: Launch, index: int, offset: int) -> str:
        target = self._targets[index]
        record = target.dtype.itemsize
        first, last = offset // record, (offset + CHUNK_BYTES - 1) // record
        got, want = (
            self._session.worker.call("read", slot, [(first * record, (last + 1) * record)])
            for slot in (self._session.slot(launch.memory[index]), target.slot)
        )
        found = tolerance.first_difference(got, want, target.dtype, target.plan, first)
        return found or f"index {first} is at the very edge of the tolerance"

    def _observe_device(self, launch: Launch, outcome: Outcome) -> Any:
        values: dict[int, Array] = {}
        for index in outcome.changed:
            data = launch.memory[index]
            raw = self._session.worker.call(
                "read", self._session.slot(data), [(0, data.raw.nbytes)]
            )
            array = raw.view(data.array.dtype).reshape(data.array.shape)
            values |= {i: array for i, arg in enumerate(launch.args) if arg is data}
        return self._observe(launch, values)

    def _observe(self, launch: Launch, values: Mapping[int, Array]) -> Any:
        args = list(launch.given)
        for index, arg in enumerate(launch.args):
            if isinstance(arg, Data):
                original = arg.array.view()
                original.flags.writeable = False
                args[index] = values.get(index, original)
        assert self._problem.observe
        return call(self._problem.observe, "observe", args)
