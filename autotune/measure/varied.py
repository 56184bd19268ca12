"""Checking sizes again on varied data.

Data that we made may be invalid for the kernel, and then right sizes can differ on it. So a
difference counts only where the data shows itself to be fit: the reference's value still comes
out, or two sizes agree on it.
"""

import contextlib
import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from autotune.candidate import Candidate, Trial
from autotune.checks import advice
from autotune.checks.check import Fault
from autotune.checks.local_memory import CannotTell
from autotune.checks.tolerance import parts_of
from autotune.checks.varying.variations import Variation, Variations
from autotune.errors import CheckError, Disagreement, ProblemError
from autotune.measure.launcher import Launcher
from autotune.measure.measurer import Recheck
from autotune.measure.recovery import Recovery
from autotune.opencl.arguments import Data
from autotune.sizes import Size
from autotune.worker.client import WorkerLost
from autotune.worker.session import Invocation
from autotune.worker.workspace import Refused

Differences = dict[Candidate, Fault]

_MOST_CRASHES = 3  # on one variation; each costs a new worker
_REPEATS = 3  # of the standard, once others differ from it
_OTHER_STANDARDS = 2
_MANY_RESULTS = 1 << 14  # among these, even one value dropped in a thousand shows


class _Unfit(Exception):
    """The variation says nothing about any size."""


class VariedCheck:
    def __init__(
        self, launcher: Launcher, recovery: Recovery, candidates: Sequence[Candidate]
    ) -> None:
        """All the candidates were right on the user's data. The fastest come first."""
        self._launcher, self._recovery, self._reference = launcher, recovery, launcher.reference
        assert self._reference.candidate
        self._first = self._reference.candidate
        self._candidates = list(dict.fromkeys([self._first, *candidates]))
        self._variations = Variations(*self._inputs())
        self._is_flat = self._variations.is_flat or self._reference.passes_idleness
        self._wrong: Differences = {}
        self._unproven: set[Candidate] = set()
        self._disputes: list[tuple[Candidate, Candidate, Fault]] = []

    def run(self) -> Recheck:
        sizes, tested = list(dict.fromkeys(map(self._size, self._candidates))), False
        global_size = self._launcher.session.problem.global_size
        for variation in self._variations.make(sizes, global_size, self._has_few_results()):
            with contextlib.suppress(_Unfit):
                self._judge(variation)
                tested = True
        # A later variation may have shown which of two sizes is wrong.
        for one, other, fault in self._disputes:
            if one not in self._wrong and other not in self._wrong:
                pair = [self._launcher.sized(one), self._launcher.sized(other)]
                message = advice.sizes_disagree_on_varied_data(pair, fault.reason)
                raise Disagreement(message, list(map(self._size, pair)))
        untested = set(sizes) if self._is_flat and not tested else self._variations.unserved
        self._unproven.update(c for c in self._candidates if self._size(c) in untested)
        if self._reference.is_named:
            self._unproven.discard(self._first)
        failures = [
            Trial(candidate, "wrong", reason=f"on varied data, {fault.reason}")
            for candidate, fault in self._wrong.items()
        ]
        return Recheck(failures, frozenset(self._unproven))

    def _judge(self, variation: Variation) -> None:
        left = [candidate for candidate in self._candidates if candidate not in self._wrong]
        if not left:
            return
        standard, others = left[0], left[1:]
        meant = [c for c in others if variation.only is None or self._size(c) in variation.only]
        differing = self._differences(variation, standard, meant)
        if differing and meant != others:  # to tell who is right, all are asked
            differing = self._differences(variation, standard, others)
        self._wrong |= {c: fault for c, fault in differing.items() if fault.certain}
        if differing := {c: fault for c, fault in differing.items() if not fault.certain}:
            self._settle(variation, [c for c in left if c not in self._wrong], differing)

    def _settle(self, variation: Variation, left: list[Candidate], differing: Differences) -> None:
        """Decide what it means that these differ from the first of `left`."""
        standard, reference = left[0], self._reference
        is_fit = self._count_sizes(left, but=differing) > 1
        has_value = reference.observed or any(reference.arrays.values())
        if has_value and variation.rearranged and not reference.passes_idleness:
            # A maximum, say, does not change with the order, so the reference's value still holds.
            changed = self._differences(variation, None, left)
            unchanged = self._count_sizes(left, but=changed)
            if reference.has_values and unchanged > self._variations.breaks_order:
                self._wrong |= changed
                return
            is_fit |= standard not in changed if reference.is_named else unchanged > 0
        if reference.is_named:
            if is_fit:
                self._wrong |= differing
            elif not self._variations.breaks_order:
                self._unproven.update(differing)
        elif is_fit or self._is_flat or self._any_two_agree(variation, list(differing)):
            self._disputes += [(standard, other, fault) for other, fault in differing.items()]

    def _any_two_agree(self, variation: Variation, candidates: list[Candidate]) -> bool:
        for place, standard in enumerate(candidates[:_OTHER_STANDARDS]):
            differing = self._differences(variation, standard, candidates[place + 1 :])
            if self._count_sizes(candidates[place:], but=differing) > 1:
                return True
        return False

    def _differences(
        self, variation: Variation, standard: Candidate | None, others: Sequence[Candidate]
    ) -> Differences:
        """From the standard's output on this data; without one, from the reference's values."""
        differing, crashes = {}, 0
        with self._launcher_on(variation, keep_values=not standard) as launcher:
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
    def _launcher_on(self, variation: Variation, keep_values: bool) -> Iterator[Launcher]:
        if not self._recovery.worker_is_usable:
            self._recovery.restart()
        launcher = self._launcher.on(variation.substitutes, keep_values)
        try:
            yield launcher
            launcher.leave(self._launcher)
        except (_Unfit, WorkerLost, Refused, CheckError, ProblemError):
            self._recovery.retire_worker()
            raise _Unfit from None

    def _size(self, candidate: Candidate) -> Size:
        size: Size = self._launcher.sized(candidate).local_size
        return size

    def _count_sizes(self, candidates: Sequence[Candidate], but: Collection[Candidate]) -> int:
        return len({self._launcher.sized(c) for c in candidates if c not in but})

    def _has_few_results(self) -> bool:
        reference, memory = self._reference, self._launcher.invocation(self._first).memory
        if reference.observed:
            count = sum(np.size(part) for part in parts_of(reference.observed.value))
        else:
            count = sum(memory[index].array.size for index in reference.expected)
        work = math.prod(self._launcher.session.problem.global_size)
        return count < min(_MANY_RESULTS, work)

    def _inputs(self) -> tuple[Invocation, list[int], set[int]]:
        launcher, checker = self._launcher, self._launcher.checker
        invocation = launcher.invocation(self._first)
        extremes = [pick(self._candidates, key=self._size) for pick in (min, max)]
        others = [launcher.invocation(candidate).memory for candidate in extremes]
        outputs = checker.written if checker.overwrites else set()
        fixed = [
            index
            for index, data in invocation.memory.items()
            if index not in outputs and all(_same(data, other.get(index)) for other in others)
        ]
        return invocation, fixed, checker.written


def _same(data: Data, other: Data | None) -> bool:
    return data is other or (other is not None and np.array_equal(data.raw, other.raw))
