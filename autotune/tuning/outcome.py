"""All that a run measured, and which of it may win."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median
from typing import TYPE_CHECKING

from autotune.candidate import Candidate, Trial
from autotune.measure.finals import Standings
from autotune.tuning.setup import Setup

if TYPE_CHECKING:
    import optuna


@dataclass(frozen=True)
class Outcome:
    searched: Mapping[Candidate, Trial]
    standings: Standings
    complete: bool  # false if the budget ended the search
    study: "optuna.Study"

    @cached_property
    def trials(self) -> dict[Candidate, Trial]:
        """Fresh samples replace those of the search."""
        fresh = self.standings.samples_us
        return {
            c: replace(t, status="ok", samples_us=tuple(fresh[c])) if c in fresh else t
            for c, t in self.searched.items()
        }

    @cached_property
    def default_us(self) -> float | None:
        samples = self.standings.samples_us
        return next((median(samples[c]) for c in samples if c.is_default), None)


def is_restricted(setup: Setup, trials: Iterable[Trial]) -> bool:
    """Only sizes seen to be right may be used."""
    return setup.limits_sizes or any(trial.harmful for trial in trials)


def eligible(trials: Iterable[Trial]) -> list[Trial]:
    """The sizes that may win. One overrun shows that the kernel does not check its bounds."""
    sized = [trial for trial in trials if not trial.candidate.is_default]
    unchecked = any(map(overran_padded, sized))
    return [trial for trial in sized if trial.right and not (unchecked and trial.padded)]


def overran_padded(trial: Trial) -> bool:
    return trial.padded and (trial.overran or trial.status == "crashed")
