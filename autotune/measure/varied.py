"""Checking sizes again on varied data.

Data that we made may be invalid for the kernel, and then right sizes can differ on it. So a
difference counts only where the data shows itself to be fit: the reference's value still comes
out, or two sizes agree on it.
"""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from autotune.candidate import Candidate, Trial
from autotune.checks import advice
from autotune.checks.check import Fault
from autotune.checks.local_memory import CannotTell
from autotune.checks.variations import Variations
from autotune.errors import CheckError, Disagreement, ProblemError
from autotune.measure.launcher import Launcher
from autotune.measure.measurer import Recheck
from autotune.measure.recovery import Recovery
from autotune.opencl.arguments import Data
from autotune.worker.client import WorkerLost
from autotune.worker.workspace import Refused

Differences = dict[Candidate, Fault]
Substitutes = Mapping[int, Data]

_MOST_CRASHES = 3  # on one variation; each costs a new worker
_REPEATS = 3  # of the standard, once others differ from it
_OTHER_STANDARDS = 2


class _Unfit(Exception):
    """The variation says nothing about any size."""


class VariedCheck:
    def __init__(self, launcher: Launcher, recovery: Recovery) -> None:
        self._launcher, self._recovery, self._reference = launcher, recovery, launcher.reference
        self._wrong: Differences = {}
        self._unproven: set[Candidate] = set()

    def run(self, candidates: Sequence[Candidate]) -> Recheck:
        """All of them were right on the user's data."""
        first = self._reference.candidate
        assert first
        variations, tested = self._variations(first, candidates), False
        for substitutes in variations:
            left = [c for c in dict.fromkeys([first, *candidates]) if c not in self._wrong]
            with contextlib.suppress(_Unfit):
                self._judge(substitutes, variations, left)
                tested = True
        if not tested and (variations.is_flat or self._reference.passes_idleness):
            self._unproven.update(
                c for c in candidates if c != first or not self._reference.is_named
            )
        failures = [
            Trial(candidate, "wrong", reason=f"on varied data, {fault.reason}")
            for candidate, fault in self._wrong.items()
        ]
        return Recheck(failures, frozenset(self._unproven))

    def _judge(self, substitutes: Substitutes, kind: Variations, left: list[Candidate]) -> None:
        standard, reference = left[0], self._reference
        differing = self._differences(substitutes, standard, left[1:])
        self._wrong |= {c: fault for c, fault in differing.items() if fault.certain}
        differing = {c: fault for c, fault in differing.items() if not fault.certain}
        if not differing:
            return
        left = [candidate for candidate in left if candidate not in self._wrong]
        agreeing = self._count_sizes(left, but=differing)
        telling = not (kind.is_flat or reference.passes_idleness)
        if telling and (reference.observed or any(reference.arrays.values())):
            # A maximum, say, does not change with the order, so the reference's value still holds.
            changed = self._differences(substitutes, None, left)
            unchanged = self._count_sizes(left, but=changed)
            if reference.has_values and unchanged > kind.breaks_order:
                self._wrong |= changed
                return
            agreeing += standard not in changed or (unchanged > 0 and not reference.is_named)
        if reference.is_named and agreeing > 1:
            self._wrong |= differing
        elif kind.breaks_order:
            raise _Unfit
        elif reference.is_named:
            self._unproven.update(differing)
        elif not telling or agreeing > 1 or self._any_two_agree(substitutes, list(differing)):
            other, fault = next(iter(differing.items()))
            sizes = [self._launcher.sized(each).local_size for each in (standard, other)]
            raise Disagreement(advice.sizes_disagree_on_varied_data(sizes, fault.reason), sizes)

    def _any_two_agree(self, substitutes: Substitutes, candidates: list[Candidate]) -> bool:
        for place, standard in enumerate(candidates[:_OTHER_STANDARDS]):
            differing = self._differences(substitutes, standard, candidates[place + 1 :])
            if self._count_sizes(candidates[place:], but=differing) > 1:
                return True
        return False

    def _count_sizes(self, candidates: Sequence[Candidate], but: Collection[Candidate]) -> int:
        return len({self._launcher.sized(c) for c in candidates if c not in but})

    def _differences(
        self, substitutes: Substitutes, standard: Candidate | None, others: Sequence[Candidate]
    ) -> Differences:
        """From the standard's output on this data; without one, from the reference's values."""
        differing, crashes = {}, 0
        with self._launcher_on(substitutes, keep_values=not standard) as launcher:
            if standard:
                self._adopt(launcher, standard)
            for candidate in others:
                try:
                    launcher.stage([candidate])
                    fault = self._local_fault(launcher, candidate) or launcher.fault_of(candidate)
                except (WorkerLost, Refused) as error:
                    fault = Fault(getattr(error, "reason", str(error)), certain=False, escaped=True)
                if fault:
                    differing[candidate] = fault
                if fault and fault.escaped:
                    if (crashes := crashes + 1) > _MOST_CRASHES:
                        raise _Unfit
                    self._restart(launcher)
            if standard and differing and any(launcher.fault_of(standard) for _ in range(_REPEATS)):
                raise _Unfit
        return differing

    def _adopt(self, launcher: Launcher, standard: Candidate) -> None:
        launcher.stage([standard])
        if self._local_fault(launcher, standard):
            raise _Unfit
        output, fault = launcher.check(standard)
        if fault:
            raise _Unfit
        launcher.reference.adopt(standard, output)

    def _local_fault(self, launcher: Launcher, candidate: Candidate) -> Fault | None:
        """How much local memory a kernel fills may depend on the data."""
        try:
            return launcher.local_fault(candidate)
        except CannotTell:  # it passed on the user's data, or the user vouched for it
            if not launcher.session.worker.process:
                self._restart(launcher)
            return None

    def _restart(self, launcher: Launcher) -> None:
        self._recovery.retire_worker()  # the new one lacks the real reference's output
        launcher.restart()

    @contextlib.contextmanager
    def _launcher_on(self, substitutes: Substitutes, keep_values: bool) -> Iterator[Launcher]:
        if not self._recovery.worker_is_usable:
            self._recovery.restart()
        launcher = self._launcher.on(substitutes, keep_values)
        try:
            yield launcher
            launcher.leave(self._launcher)
        except (_Unfit, WorkerLost, Refused, CheckError, ProblemError):
            self._recovery.retire_worker()
            raise _Unfit from None

    def _variations(self, first: Candidate, candidates: Sequence[Candidate]) -> Variations:
        launcher, checker = self._launcher, self._launcher.checker
        invocation = launcher.invocation(first)
        sized = [launcher.sized(candidate) for candidate in candidates]
        extremes = [pick(sized, key=lambda c: c.local_size) for pick in (min, max)]
        others = [launcher.invocation(candidate).memory for candidate in extremes]
        outputs = checker.written if checker.overwrites else set()
        fixed = [
            index
            for index, data in invocation.memory.items()
            if index not in outputs and all(_same(data, other.get(index)) for other in others)
        ]
        return Variations(invocation, fixed, checker.written)


def _same(data: Data, other: Data | None) -> bool:
    return data is other or (other is not None and np.array_equal(data.raw, other.raw))
