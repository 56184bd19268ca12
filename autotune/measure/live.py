"""Measuring on a real device, where any launch may be wrong, crash or never end."""

import contextlib
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from autotune.candidate import Candidate, Trial
from autotune.checks import advice
from autotune.checks.blame import confirm_fault
from autotune.checks.check import Fault, Output
from autotune.checks.local_memory import CannotTell, is_vouched_for
from autotune.errors import BuildError, CheckError, Disagreement
from autotune.measure.adoption import adopt
from autotune.measure.builders import Builders
from autotune.measure.launcher import Launcher
from autotune.measure.measurer import Recheck
from autotune.measure.recovery import Recovery
from autotune.measure.varied import VariedCheck
from autotune.opencl.memory import Beyond
from autotune.space.limits import Sizes
from autotune.worker.client import WorkerLost
from autotune.worker.session import Invocation
from autotune.worker.workspace import Refused


class LiveMeasurer:
    """A Measurer. The first candidate that passes its check becomes the reference launch."""

    def __init__(
        self,
        launcher: Launcher,
        builders: Builders,
        beyond_kernel_limit: bool,
        excluded: Collection[Candidate],
        clear_outputs: bool = False,
        is_blind: bool = False,
    ) -> None:
        """The problem leaves `excluded` out, so if one of those differs, it is the wrong one.

        `clear_outputs` is for arguments whose outputs may already hold the result.
        """
        self._clear_outputs, self._is_blind = clear_outputs, is_blind
        self._launcher, self._builders, self._recovery = launcher, builders, Recovery(launcher)
        self._session, self._problem = launcher.session, launcher.session.problem
        self._beyond_kernel_limit, self._excluded = beyond_kernel_limit, excluded
        self._untimeable: dict[Candidate, Trial] = {}
        self.shares_builds, self.cold = self._problem.defines is None, launcher.cold

    @property
    def failures(self) -> dict[Candidate, Trial]:
        convicted = self._recovery.convicted.items()
        padded = {c: replace(trial, padded=self._problem.pads(c)) for c, trial in convicted}
        return padded | self._untimeable

    @property
    def builders(self) -> int:
        return self._builders.count

    @property
    def builds_in_background(self) -> bool:
        return self._builders.in_background

    def clock_s(self) -> float:
        return time.perf_counter()

    def is_built(self, candidate: Candidate) -> bool:
        return self._session.key(candidate) in self._session.builds

    def is_building(self, candidate: Candidate) -> bool:
        return self._builders.is_building(self._session.key(candidate))

    def start_builds(self, candidates: Sequence[Candidate]) -> None:
        self._builders.start([self._session.key(c) for c in candidates])

    def build(self, candidates: Sequence[Candidate]) -> None:
        self._builders.wait(keys := [self._session.key(c) for c in candidates])
        if len(keys) == 1 and self._recovery.worker_is_usable:
            with contextlib.suppress(BuildError, WorkerLost):  # `check` reports it
                self._session.build(keys[0])

    def ruled_out(self, candidate: Candidate, sizes: Sizes) -> NDArray[np.bool_]:
        build = self._session.builds.get(self._session.key(candidate))
        if build is None or isinstance(build, Exception):
            return np.full(len(sizes), build is not None)
        return ~(build.limits.lifted() if self._beyond_kernel_limit else build.limits).admits(sizes)

    def has_checked(self, candidate: Candidate) -> bool:
        return candidate in self._launcher.took_s

    def check(self, candidate: Candidate) -> Trial:
        trials = self._recovery.attempt([candidate], lambda alive: list(map(self._check, alive)))
        return trials[0] if trials else self.failures[candidate]

    def check_padding(self, candidate: Candidate) -> Trial | None:
        self._require_reference([candidate])
        faults = self._recovery.attempt(
            [candidate], lambda alive: list(map(self._reads_past, alive))
        )
        if not faults:
            return self.failures[candidate]
        return Trial(candidate, "wrong", (), faults[0].reason, overran=True) if faults[0] else None

    def check_varied(self, candidates: Sequence[Candidate]) -> Recheck:
        self._require_reference(candidates)
        if not self._recovery.worker_is_usable:
            self._recovery.restart()
        return VariedCheck(self._launcher, self._recovery, candidates).run()

    def time(self, candidates: Sequence[Candidate], rounds: int) -> dict[Candidate, list[float]]:
        return self._recovery.attempt(candidates, lambda alive: self._time(alive, rounds))

    def release(self) -> None:
        self._recovery.release()

    def _check(self, candidate: Candidate) -> Trial:
        try:
            (invocation,) = self._launcher.stage([candidate])
        except BuildError as error:
            return Trial(candidate, "build_failed", reason=error.first_error)
        trial = Trial(
            candidate,
            "ok",
            launch_size=invocation.global_size,
            kernel_limit=invocation.info.limits.kernel_group,
            padded=self._problem.pads(candidate),
        )
        if objections := self._objections(candidate, invocation):
            return replace(trial, status="refused", reason="; ".join(objections))
        if failure := self._check_local_memory(trial, invocation):
            return failure
        try:
            output, fault = self._launch(candidate)
        except Refused as refusal:
            return replace(trial, status="refused", reason=str(refusal))
        if fault:
            return replace(trial, status="wrong", reason=fault.reason, overran=fault.overran)
        time_us, exact = output.time_us, self._launcher.exact_outputs
        trial = replace(trial, other_bits=bool(exact) and output.bits not in exact)
        if (timeout_s := self._launcher.timeout_s) and time_us > timeout_s * 1e6:
            return replace(
                trial, status="timeout", samples_us=(time_us,), reason=f"took over {timeout_s} s"
            )
        samples = [time_us] if time_us > 0 else self._time([candidate], 1).get(candidate)
        return replace(trial, samples_us=tuple(samples)) if samples else self.failures[candidate]

    def _require_reference(self, candidates: Sequence[Candidate]) -> None:
        """A run that took all its right trials from a journal has launched none yet."""
        for candidate in candidates:
            if not self._launcher.reference.candidate:
                self.check(candidate)
        if not self._launcher.reference.candidate:
            raise CheckError(advice.disagrees_with_itself(candidates[0], "two runs"))

    def _reads_past(self, candidate: Candidate) -> Fault | None:
        self._launcher.stage([candidate])
        for beyond in get_args(Beyond):
            if fault := self._launcher.check(candidate, beyond=beyond)[1]:
                return replace(fault, reason=f"reads past the end of a buffer: {fault.reason}")
        return None

    def _objections(self, candidate: Candidate, invocation: Invocation) -> list[str]:
        if invocation.local_size is None:
            return []
        # A size that the user or the driver vouches for may exceed the reported limit.
        vouched = candidate.is_default or candidate.local_size == self._problem.reference_size
        limits = invocation.info.limits
        limits = limits.lifted() if vouched or self._beyond_kernel_limit else limits
        whole = invocation.local_size if self._problem.split else invocation.global_size
        return limits.objections(invocation.local_size, whole, invocation.local_bytes)

    def _check_local_memory(self, trial: Trial, invocation: Invocation) -> Trial | None:
        """A failed trial, if the size overruns local memory or nothing shows that it does not."""
        try:
            fault = self._launcher.local_fault(trial.candidate)
        except CannotTell as why:
            if not self._recovery.worker_is_usable:
                self._recovery.restart()
                self._launcher.stage([trial.candidate])
            if why.blame_copy:  # if the kernel itself crashes too, that is the better reason
                with contextlib.suppress(Refused):
                    if not self._launcher.fault_of(trial.candidate):
                        why.blame_copy()
            if is_vouched_for(self._problem, invocation):
                return None
            if not why.blame_copy:
                self._launcher.history.pop(trial.candidate, None)
            return replace(trial, status="refused", reason=advice.local_memory_unchecked(str(why)))
        return replace(trial, status="wrong", reason=fault.reason) if fault else None

    def _launch(self, candidate: Candidate) -> tuple[Output, Fault | None]:
        if reference := self._launcher.reference.candidate:
            output, fault = self._launcher.check(candidate)
            if fault and not fault.overran:
                self._confirm(candidate, fault, reference)
        else:
            same_work = self._is_blind and not self._problem.parameters
            output, fault = adopt(
                candidate, self._launcher, self._recovery, self._clear_outputs, same_work
            )
        # On a CPU, an overrun that reached other memory would have crashed.
        if fault and fault.escaped and self._session.device.type != "cpu":
            self._recovery.retire_worker()
        return output, fault

    def _confirm(self, candidate: Candidate, fault: Fault, reference: Candidate) -> None:
        """Raise unless the fault is the candidate's own, and we know which of the two is right."""
        launcher, pads = self._launcher, self._problem.pads
        lacks_bounds_check = self._is_blind and pads(candidate) and not pads(reference)
        if candidate in self._excluded or lacks_bounds_check:
            fault = replace(fault, certain=True)
        sizes = [launcher.sized(each).local_size for each in (reference, candidate)]
        if not confirm_fault(
            candidate, fault, reference, launcher.fault_of, self._recovery.restart
        ):
            raise Disagreement(advice.disagrees_with_itself(candidate, fault.reason), sizes)
        if not fault.certain:
            partly = launcher.reference.has_values
            raise Disagreement(
                advice.sizes_disagree(
                    reference, launcher.driver_choice, candidate, fault.reason, partly
                ),
                sizes,
            )

    def _time(self, candidates: Sequence[Candidate], rounds: int) -> dict[Candidate, list[float]]:
        samples = self._launcher.time(candidates, rounds)
        for candidate in candidates:
            if candidate not in samples:
                reason = "unusable: the profiling timer reports 0 ns"
                self._untimeable[candidate] = Trial(candidate, "refused", reason=reason)
        return samples
