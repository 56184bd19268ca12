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
from autotune.opencl.arguments import Data
from autotune.opencl.memory import Beyond, Span
from autotune.worker.requests import FindChanges, Inspect, LaunchAndInspect
from autotune.worker.session import Invocation
from autotune.worker.workspace import Job, Reset

# The first fault is the one that is reported.
CHECKS: list[Check] = [WritesInBounds(), BuffersMatch(), InputsUnchanged(), ObservedValueMatches()]

POISON = 0x7F7F7F7F  # unlikely as a result, whatever the type
_LEAST_PARTED_BYTES, _MOST_PARTED_SHARE = 4 << 20, 0.9

Start = Literal["original", "as left"] | int  # what the outputs hold; an int is repeated


class Checker:
    def __init__(self, reference: Reference) -> None:
        self.reference, self._session = reference, reference.session
        self.written: set[int] = set()  # the argument indexes of the outputs
        self.overwrites = False  # the output does not depend on what it held before
        self.spans: dict[int, Span] = {}  # of an output of which a right launch changes only a part

    def check(
        self,
        invocation: Invocation,
        timeout_s: float,
        start: Start | None = None,
        beyond: Beyond | None = None,
    ) -> tuple[Output, Fault | None]:
        is_usual = start is None
        if start is None:  # poison shows up a size that leaves out the parts that are zero anyway
            start = POISON if self.overwrites else "original"
        output = self._launch(invocation, start, timeout_s, beyond)
        faults = (check.fault(output, self.reference) for check in CHECKS)
        fault = next(filter(None, faults), None)
        if fault and self.spans and is_usual:  # it may have written anywhere
            self.spans, self.overwrites = {}, False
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
        outputs = self._outputs(invocation, "as left" if self.overwrites else "original").items()
        resets = [replace(self._restoring(data), span=self.spans.get(i)) for i, data in outputs]
        return replace(self._session.job(invocation), resets=tuple(resets))

    def find_spans(self, invocation: Invocation) -> None:
        """Note the outputs of which the last launch, from the original contents, changed a part."""
        for index, data in self._outputs(invocation, "original").items():
            if data.raw.nbytes >= _LEAST_PARTED_BYTES and not data.image:
                whole = self._restoring(data)
                start, stop = self._session.worker.ask(FindChanges(whole.slot, whole.source))
                if stop - start < _MOST_PARTED_SHARE * data.raw.nbytes:
                    self.spans[index] = start, stop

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
        resets = []
        for index, data in self._outputs(invocation, start).items():
            span = self.spans.get(index)
            if start == "original" or span:
                resets.append(self._restoring(data))
            if isinstance(start, int):
                resets.append(Reset(self._session.working(data), word=start, span=span))
        return replace(self._session.job(invocation), resets=tuple(resets))

    def _outputs(self, invocation: Invocation, start: Start) -> dict[int, Data]:
        indexes = () if start == "as left" else self.written
        return {index: data for index, data in invocation.memory.items() if index in indexes}

    def _restoring(self, data: Data) -> Reset:
        session = self._session
        return Reset(session.working(data), None if data.zero else session.original(data))
