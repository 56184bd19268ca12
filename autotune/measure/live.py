"""Measuring on a real device, where any launch may be wrong, crash or never end."""

import contextlib
import random
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from autotune.candidate import Candidate, Trial
from autotune.checks import advice
from autotune.checks.blame import Damaged, Recovery
from autotune.checks.reference import POISON, Checker, Outcome, Start
from autotune.errors import BuildError, CheckError, Disagreement
from autotune.measure.builders import Builders
from autotune.sizes import Size
from autotune.space.limits import Limits, Sizes
from autotune.worker.client import WorkerLost
from autotune.worker.session import Launch, Session
from autotune.worker.workspace import Refused

FIRST_TIMEOUT_S = 60.0
_SLOWEST_RATIO = 300  # legal sizes have been seen 200 times slower than the best
_ATTEMPTS = 4


class LiveDevice:
    """A Measurer. The first candidate that is right becomes the anchor of all later checks."""

    def __init__(
        self,
        session: Session,
        builders: Builders,
        driver_size: Size | None,
        *,
        timeout_s: float | None,
        beyond_kernel_limit: bool,
        cold: bool,
        seed: int,
    ) -> None:
        self._session, self._problem, self._builders = session, session.problem, builders
        self._driver_size, self._timeout_s = driver_size, timeout_s
        self._beyond, self.flushes, self._random = beyond_kernel_limit, cold, random.Random(seed)
        self.checker = Checker(session)
        self.anchor: Candidate | None = None
        self._recovery = Recovery(self._restart, self._survives, self._check_reference)
        self.failures = self._recovery.failures
        self.unwanted: set[Candidate] = set()  # left out by the user, so free to disagree
        self.shares_builds = self._problem.defines is None
        self._launches: dict[Candidate, Launch] = {}
        self._launch_s = timeout_s or FIRST_TIMEOUT_S
        self._overhead_s = 30.0  # restoring, checking, and drivers that compile at first launch
        self._took_s: dict[Candidate, float] = {}  # the last checked launch, all included

    @property
    def builders(self) -> int:
        return self._builders.count

    def is_built(self, candidate: Candidate) -> bool:
        return self._session.key(candidate) in self._session.builds

    def build(self, candidates: Sequence[Candidate]) -> None:
        keys = [self._session.key(candidate) for candidate in candidates]
        for key in self._builders.build(keys):
            try:
                if not self._recovery.broken:
                    with contextlib.suppress(BuildError):  # `check` reports it
                        self._session.build(key)
            except WorkerLost:
                self._recovery.broken = True

    def check(self, candidate: Candidate) -> Trial:
        trials = self._recovery.attempt([candidate], lambda alive: [self._check(c) for c in alive])
        return trials[0] if trials else self.failures[candidate]

    def time(self, candidates: Sequence[Candidate], rounds: int) -> dict[Candidate, list[float]]:
        return self._recovery.attempt(candidates, lambda alive: self._time(alive, rounds))

    def ruled_out(self, candidate: Candidate, sizes: Sizes) -> NDArray[np.bool_]:
        build = self._session.builds.get(self._session.key(candidate))
        if build is None or isinstance(build, Exception):
            return np.full(len(sizes), build is not None)
        return ~self._limits(build.limits).admits(sizes)

    def has_checked(self, candidate: Candidate) -> bool:
        return candidate in self._took_s

    def launch(self, candidate: Candidate) -> Launch:
        if candidate not in self._launches:
            launch = self._session.launch(self._concrete(candidate))
            if not (candidate.local_size or self._problem.follows_size):
                launch = replace(launch, local_size=None, global_size=self._problem.global_size)
            self._launches[candidate] = launch
        return self._launches[candidate]

    def release(self) -> None:
        """Free the problem's memory. Damage to the heap may show only now."""
        try:
            if self._recovery.broken:
                self._session.worker.stop()
            else:
                self._session.worker.call("clear")
        except WorkerLost as lost:
            self._recovery.blame([], list(self._recovery.history), lost)
        self._recovery.broken = True  # nothing is loaded any more

    def _concrete(self, candidate: Candidate) -> Candidate:
        """The default launch, with the size that the problem's functions should assume."""
        assumed = self._driver_size or (1,) * len(self._problem.global_size)
        return candidate if candidate.local_size else candidate._replace(local_size=assumed)

    def _limits(self, limits: Limits, beyond: bool = False) -> Limits:
        return limits.lifted() if self._beyond or beyond else limits

    def _stage(self, candidates: Sequence[Candidate]) -> list[Launch]:
        """Arguments that depend on the candidate are kept only while they are in use."""
        launches = [self.launch(candidate) for candidate in candidates]
        self._launches = {c: self._launches[c] for c in (self.anchor, *candidates) if c}
        held = {data for launch in self._launches.values() for data in launch.memory.values()}
        self._session.keep_only(held | set(filter(None, self.checker.given.values())))
        self._recovery.history |= dict.fromkeys(candidates)
        return launches

    def _run(self, candidate: Candidate, start: Start | None = None) -> Outcome:
        began = time.perf_counter()
        outcome = self.checker.run(self.launch(candidate), self._launch_s + self._overhead_s, start)
        self._took_s[candidate] = time.perf_counter() - began
        return outcome

    def _check(self, candidate: Candidate) -> Trial:
        try:
            (launch,) = self._stage([candidate])
        except BuildError as error:
            return Trial(candidate, "build_failed", reason=advice.first_error(str(error)))
        shape = launch.global_size, launch.info.limits.kernel_group
        trial = Trial(candidate, "ok", (), "", *shape)
        if launch.local_size:
            # A size that the user or the driver vouches for may exceed the reported limit.
            vouched = not candidate.local_size or candidate.local_size == self._problem.reference
            limits = self._limits(launch.info.limits, vouched)
            if found := limits.objections(
                launch.local_size, launch.global_size, launch.local_bytes
            ):
                return replace(trial, status="refused", reason="; ".join(found))
        try:
            outcome = self._run(candidate)
            if not self.anchor:
                outcome = self._settle_anchor(candidate, outcome)
            elif outcome.fault:
                self._weigh_fault(candidate, outcome)
        except Refused as refusal:
            return replace(trial, status="refused", reason=str(refusal))
        # On a CPU, an overrun that reached other memory would have faulted.
        self._recovery.broken |= outcome.escaped and self._session.device.type != "cpu"
        if outcome.fault:
            return replace(trial, status="wrong", reason=outcome.fault, overran=outcome.overran)
        if self._timeout_s and outcome.time_us > self._timeout_s * 1e6:
            return replace(trial, status="timeout", reason=f"took over {self._timeout_s} s")
        if outcome.time_us <= 0:
            samples = self._time([candidate], 1).get(candidate)
            return (
                replace(trial, samples_us=tuple(samples)) if samples else self.failures[candidate]
            )
        return replace(trial, samples_us=(outcome.time_us,))

    def _settle_anchor(self, candidate: Candidate, first: Outcome) -> Outcome:
        checker, launch = self.checker, self.launch(candidate)
        if first.overran and not checker.has_values:
            raise CheckError(advice.reference_crashes(candidate, f"it {first.fault}"))
        if first.fault:
            return first
        if not first.changed:
            raise CheckError(advice.nothing_changes(candidate))
        checker.adopt(launch, first)
        self.anchor = candidate
        again = self._run(candidate, "original")
        if again.fault:
            if not checker.has_values:
                raise CheckError(advice.disagrees_with_itself(candidate, again.fault))
            self.anchor = None
            checker.forget()
            return replace(again, fault=f"disagrees with itself: {again.fault}")
        self._overhead_s = 3 + 10 * max(0, self._took_s[candidate] - again.time_us / 1e6)
        self._launch_s = self._timeout_s or 1 + _SLOWEST_RATIO * again.time_us / 1e6
        checker.overwrites = self._overwrites(candidate)
        return again

    def _overwrites(self, anchor: Candidate) -> bool:
        """Is the output the same whatever it held before? Then timing needs no restoring.

        The harmless contents come first, in case the kernel reads them as indexes or counts.
        """
        checker, memory = self.checker, self.launch(anchor).memory
        args = self._problem.args
        if (
            not checker.sees_all
            or callable(args)
            or any(callable(args[i]) for i in checker.written)
        ):
            return False
        zeros = [] if all(memory[index].zero for index in checker.written) else [0]
        starts: list[Start] = ["as left", 1, *zeros, POISON]
        try:
            failed = next((o for start in starts if (o := self._run(anchor, start)).fault), None)
            self._recovery.broken = bool(failed and failed.overran)
        except WorkerLost:
            self._recovery.broken = True
            return False
        return not failed

    def _weigh_fault(self, candidate: Candidate, outcome: Outcome) -> None:
        """Make sure that the fault is the candidate's own, and that we know which is right."""
        assert self.anchor
        if outcome.overran:
            return
        vouched = outcome.vouched or candidate in self.unwanted
        for _ in range(1 if vouched else _ATTEMPTS):
            if fault := self._run(self.anchor).fault:
                self._restart()
                if any(self._run(self.anchor).fault for _ in range(2 * _ATTEMPTS)):
                    raise CheckError(advice.disagrees_with_itself(self.anchor, fault))
                raise Damaged(self.anchor, fault)
            if not vouched and not self._run(candidate).fault:
                raise CheckError(advice.disagrees_with_itself(candidate, outcome.fault))
        if not vouched:
            partly = self.checker.has_values
            message = advice.sizes_disagree(
                self.anchor, self._driver_size, candidate, outcome.fault, partly
            )
            sizes = [self._concrete(c).local_size for c in (self.anchor, candidate)]
            raise Disagreement(message, sizes)

    def _time(self, candidates: Sequence[Candidate], rounds: int) -> dict[Candidate, list[float]]:
        start: Start = "as left" if self.checker.overwrites else "original"
        jobs = [self.checker.job(launch, start) for launch in self._stage(candidates)]
        samples: list[list[float]] = [[] for _ in jobs]
        for _ in range(_ATTEMPTS):  # an event may report 0 ns
            order = []
            for done in range(rounds):
                missing = [number for number, got in enumerate(samples) if len(got) <= done]
                order += self._random.sample(missing, len(missing))
            if not order:
                break
            usual_s = sum(self._took_s.get(candidates[n], 0) + 0.1 * self.flushes for n in order)
            timeout_s = self._launch_s + self._overhead_s + 10 * usual_s
            try:
                times = self._session.worker.call(
                    "time", jobs, order, self.flushes, timeout_s=timeout_s
                )
            except Refused as refusal:
                raise WorkerLost(str(refusal)) from None
            for number, time_us in zip(order, times, strict=True):
                samples[number] += [time_us] * (time_us > 0)
        for candidate, got in zip(candidates, samples, strict=True):
            if len(got) < rounds:
                reason = "unusable: the profiling timer reports 0 ns"
                self.failures[candidate] = Trial(candidate, "refused", reason=reason)
        return {c: got for c, got in zip(candidates, samples, strict=True) if len(got) == rounds}

    def _check_reference(self, culprit: Candidate, lost: WorkerLost) -> None:
        if culprit == self.anchor or not (self.anchor or self.checker.has_values):
            raise CheckError(advice.reference_crashes(culprit, lost.reason, lost.timed_out))

    def _survives(self, candidates: Sequence[Candidate]) -> bool:
        try:
            self._restart()
            for candidate in candidates:
                try:
                    self._stage([candidate])
                    if not self._run(candidate).fault:
                        self._time([candidate], 2)
                except (BuildError, Refused):
                    continue
            intact = not (self.anchor and self._run(self.anchor).fault)
            self._session.worker.call("clear")
        except WorkerLost:
            return False
        finally:
            self._recovery.broken = True
        return intact

    def _restart(self) -> None:
        self._session.restart()
        self.checker.forget()
        self._recovery.history.clear()
        self._recovery.broken = False
        if self.anchor:
            try:
                launch = self.launch(self.anchor)
                outcome = self.checker.run(launch, self._launch_s + 30, "original")
            except WorkerLost as lost:
                raise CheckError(advice.reference_crashes(self.anchor, lost.reason)) from None
            if outcome.fault:
                raise CheckError(advice.disagrees_with_itself(self.anchor, outcome.fault))
            self.checker.adopt(launch, outcome)
