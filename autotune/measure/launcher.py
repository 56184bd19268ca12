"""Launching candidates in the worker, checked or timed, within time limits."""

import copy
import random
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from autotune.candidate import Candidate
from autotune.checks import advice
from autotune.checks.check import Fault, Output
from autotune.checks.checker import Checker, Start
from autotune.checks.local_memory import LocalMemoryCheck
from autotune.checks.reference import Reference
from autotune.errors import CheckError
from autotune.opencl.arguments import Data
from autotune.opencl.memory import Beyond
from autotune.sizes import Size
from autotune.worker.client import WorkerLost
from autotune.worker.requests import Free, Time
from autotune.worker.session import Invocation, Session
from autotune.worker.workspace import Refused

_FIRST_LAUNCH_S = 60.0
_OVERHEAD_S = 3.0  # restoring and checking
_COMPILE_S = 30.0  # for a launch that may first need the driver to compile
_SLOWEST_RATIO = 300  # legal sizes have been seen 200 times slower than the best
_FLUSH_S = 0.1
_WIDENINGS = 4  # tries, while no launch is known to be right
_TIMER_RETRIES = 4  # an event may report 0 ns


class Launcher:
    """Any method may raise WorkerLost; `Recovery` deals with that."""

    def __init__(
        self,
        session: Session,
        example: Candidate,
        driver_choice: Size | None,
        *,
        timeout_s: float | None,
        cold: bool,
        seed: int,
    ) -> None:
        """`example` is a candidate that builds, whose arguments the user's reference must fit."""
        self.session, self.example, self.driver_choice = session, example, driver_choice
        self.timeout_s, self.cold, self._random = timeout_s, cold, random.Random(seed)
        self.history: dict[Candidate, None] = {}  # what this worker has run, in order
        self.took_s: dict[Candidate, float] = {}  # the last checked launch, all included
        # What the reference launch leaves, from each start. Empty unless it repeats bit for bit.
        self.exact_outputs: set[tuple[bytes, ...]] = set()
        self._invocations: dict[Candidate, Invocation] = {}
        self._launch_s = _FIRST_LAUNCH_S
        if timeout_s:
            self._launch_s = timeout_s + 3 * session.late_compile_s(session.key(example))
        self._overhead_s = _OVERHEAD_S
        self._substitutes: Mapping[int, Data] = {}
        self._widenings = _WIDENINGS
        self._local_memory = LocalMemoryCheck(session)
        self._local_faults: dict[Candidate, Fault | None] = {}
        self.reference = Reference(session, self.invocation(example))
        self._values = set(filter(None, self.reference.arrays.values()))
        self.checker = Checker(self.reference)

    @property
    def _cold_timeout_s(self) -> float:
        """For a launch of code that this worker has not run yet."""
        return max(self._launch_s + self._overhead_s, _COMPILE_S)

    def sized(self, candidate: Candidate) -> Candidate:
        """The default launch gets the size that the problem's functions should assume."""
        assumed = self.driver_choice or (1,) * len(self.session.problem.global_size)
        return candidate._replace(local_size=assumed) if candidate.is_default else candidate

    def invocation(self, candidate: Candidate) -> Invocation:
        if candidate not in self._invocations:
            problem = self.session.problem
            invocation = self.session.invocation(self.sized(candidate))
            if candidate.is_default and not problem.follows_size:
                invocation = replace(invocation, local_size=None, global_size=problem.global_size)
            self._invocations[candidate] = invocation.with_data(self._substitutes)
        return self._invocations[candidate]

    def stage(self, candidates: Sequence[Candidate]) -> list[Invocation]:
        """Arguments that depend on the candidate are kept only while they are in use."""
        kept = [*candidates, *filter(None, [self.reference.candidate])]
        self._invocations = {candidate: self.invocation(candidate) for candidate in kept}
        held = {data for each in self._invocations.values() for data in each.memory.values()}
        self.session.keep_only(held | self._values)
        self.history |= dict.fromkeys(candidates)
        return [self._invocations[candidate] for candidate in candidates]

    def check(
        self, candidate: Candidate, start: Start | None = None, beyond: Beyond | None = None
    ) -> tuple[Output, Fault | None]:
        began, timeout_s = time.perf_counter(), self._launch_s + self._overhead_s
        invocation = self.invocation(candidate)
        output, fault = self.checker.check(invocation, timeout_s, start, beyond)
        self.took_s[candidate] = time.perf_counter() - began
        # Only the usual launch: the others go wrong on purpose.
        if fault and not fault.overran and start in (None, "original") and self._widen(output):
            output, fault = self.checker.check(invocation, timeout_s, start, beyond)
        return output, fault

    def local_fault(self, candidate: Candidate) -> Fault | None:
        """To be asked before a candidate's first launch. May raise CannotTell."""
        if candidate not in self._local_faults:
            invocation, timeout_s = self.invocation(candidate), self._cold_timeout_s
            job = self.checker.job(invocation, "original")
            self._local_faults[candidate] = self._local_memory.fault(invocation, job, timeout_s)
        if self._local_faults[candidate]:  # it is never launched, so it can do no damage
            self.history.pop(candidate, None)
        return self._local_faults[candidate]

    def fault_of(self, candidate: Candidate) -> Fault | None:
        return self.check(candidate)[1]

    def time(self, candidates: Sequence[Candidate], rounds: int) -> dict[Candidate, list[float]]:
        """In shuffled rounds. A candidate whose timer keeps giving 0 ns is left out."""
        jobs = [self.checker.timed_job(invocation) for invocation in self.stage(candidates)]
        samples: list[list[float]] = [[] for _ in jobs]
        for _ in range(_TIMER_RETRIES):
            order = []
            for done in range(rounds):
                missing = [number for number, got in enumerate(samples) if len(got) <= done]
                order += self._random.sample(missing, len(missing))
            if not order:
                break
            usual_s = sum(self.took_s.get(candidates[n], 0) + _FLUSH_S * self.cold for n in order)
            timeout_s = self._launch_s + self._overhead_s + 10 * usual_s
            try:
                times = self.session.worker.ask(
                    Time([jobs[n] for n in order], self.cold), timeout_s
                )
            except Refused as refusal:  # of a launch that it has run before
                raise WorkerLost(str(refusal)) from None
            for number, time_us in zip(order, times, strict=True):
                samples[number] += [time_us] * (time_us > 0)
        return {c: got for c, got in zip(candidates, samples, strict=True) if len(got) == rounds}

    def substitute(self, substitutes: Mapping[int, Data]) -> None:
        """From now on launch with other contents in these buffers."""
        self._substitutes, self._invocations = {**self._substitutes, **substitutes}, {}

    def on(self, substitutes: Mapping[int, Data], keep_values: bool) -> "Launcher":
        """One that launches on other data, in the same worker. Call its `leave` afterwards."""
        other = copy.copy(self)
        other.substitute(substitutes)
        other.took_s = {}
        other._widenings, other._local_faults = _WIDENINGS, {}
        other.reference = self.reference.for_other_data(other.invocation(self.example), keep_values)
        other.checker = Checker(other.reference)
        other.checker.written = set(self.checker.written)
        return other

    def leave(self, original: "Launcher") -> None:
        """Free what only this launcher uses, and undo writes that the original does not expect."""
        copies = [
            e.slot for i, e in self.reference.expected.items() if i not in self.reference.arrays
        ]
        self.session.worker.ask(Free(copies))
        memory = self.invocation(self.example).memory
        self.session.reload([memory[i] for i in self.checker.written - original.checker.written])

    def set_time_limits(self, reference: Candidate, launch_us: float) -> None:
        """From how long the reference launch has just taken."""
        launch_s = launch_us / 1e6
        self._overhead_s = _OVERHEAD_S + 10 * max(0, self.took_s[reference] - launch_s)
        self._launch_s = self.timeout_s or 1 + _SLOWEST_RATIO * launch_s

    def restart(self) -> None:
        """Go on in a fresh worker, which gets the reference launch's output by running it again."""
        candidate = self.reference.candidate
        self.session.restart()
        self.reference.forget()
        self.history.clear()
        if not candidate:
            return
        invocation, timeout_s = self.invocation(candidate), self._cold_timeout_s
        try:
            output, fault = self.checker.check(invocation, timeout_s, "original")
        except WorkerLost as lost:
            raise CheckError(advice.reference_crashes(candidate, lost.reason)) from None
        if fault:
            raise CheckError(advice.disagrees_with_itself(candidate, fault.reason))
        self.reference.adopt(candidate, output)

    def _widen(self, differing: Output) -> bool:
        """After a first difference, see whether it is a sum that cancels. Most runs never ask.

        True if the launch is worth checking again.
        """
        if not self._widenings or self.session.problem.atol is not None:
            return False
        trusted, timeout_s = self.reference.candidate, self._launch_s + self._overhead_s
        self._widenings = 0 if trusted else self._widenings - 1
        if not trusted:
            return self.checker.allow_for_cancellation(differing, timeout_s)
        output, _ = self.checker.check(self.invocation(trusted), timeout_s)
        return self.checker.allow_for_cancellation(output, timeout_s)
