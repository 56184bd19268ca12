"""All that a run measured, and which of it may win."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median

from autotune.candidate import Candidate, Trial
from autotune.kernel.code import Code
from autotune.measure.finals import Verdict
from autotune.opencl.devices import DeviceInfo
from autotune.problem import Problem
from autotune.sizes import divides
from autotune.tuning.setup import Survey


@dataclass(frozen=True)
class Findings:
    problem: Problem
    code: Code
    device: DeviceInfo
    survey: Survey
    searched: Mapping[Candidate, Trial]
    verdict: Verdict
    complete: bool
    cold: bool

    @cached_property
    def trials(self) -> dict[Candidate, Trial]:
        """Fresh samples replace those of the search."""
        fresh = self.verdict.samples_us
        return {
            c: replace(t, status="ok", samples_us=tuple(fresh[c])) if c in fresh else t
            for c, t in self.searched.items()
        }

    @cached_property
    def default_us(self) -> float | None:
        samples = self.verdict.samples_us
        return next((median(samples[c]) for c in samples if not c.local_size), None)


def is_restricted(problem: Problem, trials: Iterable[Trial]) -> bool:
    limited = problem.where or problem.local_sizes is not None
    return bool(limited) or any(trial.harmful for trial in trials)


def eligible(problem: Problem, trials: Iterable[Trial]) -> list[Trial]:
    """The sizes that may win. One overrun shows that the kernel does not check its bounds."""
    sized = [trial for trial in trials if trial.candidate.local_size]
    unchecked = any(overran_padded(problem, trial) for trial in sized)
    return [t for t in sized if t.right and not (unchecked and is_padded(problem, t.candidate))]


def is_padded(problem: Problem, candidate: Candidate) -> bool:
    return any(problem.pad) and not divides(candidate.local_size, problem.grid_for(candidate))


def overran_padded(problem: Problem, trial: Trial) -> bool:
    return (trial.overran or trial.status == "crashed") and is_padded(problem, trial.candidate)
