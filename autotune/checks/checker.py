"""A checked launch: restore the outputs, launch, and put the output through every check."""

from dataclasses import replace
from typing import Literal

from autotune.checks.bounds import WritesInBounds
from autotune.checks.buffers import BuffersMatch
from autotune.checks.cancellation import Jitter
from autotune.checks.check import Check, Fault, Output
from autotune.checks.inputs import InputsUnchanged
from autotune.checks.observed import ObservedValueMatches
from autotune.checks.reference import Reference
from autotune.opencl.memory import Beyond
from autotune.worker.requests import Inspect, LaunchAndInspect
from autotune.worker.session import Invocation
from autotune.worker.workspace import Job

# The first fault is the one that is reported.
CHECKS: list[Check] = [WritesInBounds(), BuffersMatch(), InputsUnchanged(), ObservedValueMatches()]

POISON = 0x7F7F7F7F  # unlikely as a result, whatever the type

Start = Literal["original", "as left"] | int  # what the outputs hold; an int is repeated


class Checker:
    def __init__(self, reference: Reference) -> None:
        self.reference, self._session = reference, reference.session
        self.written: set[int] = set()  # the argument indexes of the outputs
        self.overwrites = False  # the output does not depend on what it held before

    def check(
        self,
        invocation: Invocation,
        timeout_s: float,
        start: Start | None = None,
        beyond: Beyond | None = None,
    ) -> tuple[Output, Fault | None]:
        if start is None:  # poison shows up a size that leaves out the parts that are zero anyway
            start = POISON if self.overwrites else "original"
        output = self._launch(invocation, start, timeout_s, beyond)
        faults = (check.fault(output, self.reference) for check in CHECKS)
        fault = next(filter(None, faults), None)
        newly_written = output.changed - self.written
        if fault and self.reference.candidate:  # damage, which later launches need not undo
            self._session.reload([invocation.memory[index] for index in newly_written])
        elif newly_written:
            self.written |= newly_written
            self.overwrites = False
        return output, fault

    def allow_for_cancellation(self, output: Output, timeout_s: float) -> bool:
        """Widen the tolerance of results that are sums which cancel. False if none can be.

        `output` is the last launch's, which is made again on jittered inputs.
        """
        jitter, reference = Jitter(output.invocation), self.reference
        if not any(map(jitter.may_matter, reference.results_of(output).values())):
            return False
        launches = []
        for each in jitter.invocations():
            output = self._launch(each, "original", timeout_s)
            launches.append(reference.results_of(output))
            self._session.reload([each.memory[index] for index in output.changed - self.written])
        keys = set(launches[0]).intersection(*launches)
        floors = {key: jitter.floor([results[key] for results in launches]) for key in keys}
        reference.set_floors(floors)
        return True

    def timed_job(self, invocation: Invocation) -> Job:
        return self.job(invocation, "as left" if self.overwrites else "original")

    def _launch(
        self, invocation: Invocation, start: Start, timeout_s: float, beyond: Beyond | None = None
    ) -> Output:
        session = self._session
        expected, job = self.reference.slots_for(invocation), self.job(invocation, start)
        slots = {index: session.working(data) for index, data in invocation.memory.items()}
        inspect = Inspect({slot: expected.get(index) for index, slot in slots.items()})
        time_us, found = session.worker.ask(LaunchAndInspect(job, inspect, beyond), timeout_s)
        inspections = dict(zip(slots, found, strict=True))
        changed = frozenset(
            index
            for index, inspection in inspections.items()
            if inspection.fingerprint != session.fingerprints[slots[index]]
        )
        return Output(invocation, time_us, inspections, changed)

    def job(self, invocation: Invocation, start: Start) -> Job:
        session, job = self._session, self._session.job(invocation)
        outputs = [data for index, data in invocation.memory.items() if index in self.written]
        if start == "as left":
            return job
        if isinstance(start, int):
            return replace(job, fills=tuple((session.working(data), start) for data in outputs))
        return replace(
            job,
            fills=tuple((session.working(data), 0) for data in outputs if data.zero),
            copies=tuple((session.working(d), session.original(d)) for d in outputs if not d.zero),
        )
