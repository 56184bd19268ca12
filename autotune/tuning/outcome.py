"""All that a run measured, and which of it may win."""

import operator
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median
from typing import TYPE_CHECKING

from autotune.candidate import Candidate, Trial
from autotune.measure.finals import Standings
from autotune.sizes import Size
from autotune.tuning.setup import Setup

if TYPE_CHECKING:
    import optuna


@dataclass(frozen=True)
class Outcome:
    searched: Mapping[Candidate, Trial]
    unproven: frozenset[Candidate]  # right on the user's data, which proved too little
    standings: Standings
    complete: bool  # false if the budget ended the search, or noise left the winner in doubt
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


def is_group_aware(setup: Setup, trials: Iterable[Trial]) -> bool:
    """By its source, or because a size went wrong with no padding to blame."""
    return setup.group_aware or any(trial.harmful and not trial.padded for trial in trials)


def eligible(
    setup: Setup, trials: Collection[Trial], unproven: Collection[Candidate] = ()
) -> list[Trial]:
    """The sizes that may win. A padded size that broke out takes its like with it."""
    broken = [trial for trial in trials if trial.padded and trial.harmful]
    if group_aware := is_group_aware(setup, trials):
        # Its shape may be at fault, so only as much padding counts.
        limits = [padding_of(setup, trial) for trial in broken if trial.overran]
    else:  # every size is alike to a blind kernel, so it lacks a bounds check
        limits = [(0,) * len(setup.global_size)] if broken else []

    def is_ruled_out(trial: Trial) -> bool:
        if trial.is_split:
            return group_aware
        if not trial.padded or trial.candidate == setup.named:
            return False
        return any(all(map(operator.ge, padding_of(setup, trial), limit)) for limit in limits)

    sized = (trial for trial in trials if trial.right and not trial.candidate.is_default)
    return [trial for trial in sized if trial.candidate not in unproven and not is_ruled_out(trial)]


def padding_of(setup: Setup, trial: Trial) -> Size:
    """The work-items that padding adds on each axis."""
    sides = zip(setup.global_size, trial.candidate.local_size, strict=True)
    return tuple(-whole % side for whole, side in sides)
