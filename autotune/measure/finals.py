"""Choosing among the fastest few, then timing them afresh for the figures that are reported.

A candidate that is picked for its low samples looks faster than it is, so no sample that chose
the winner also counts towards its gain.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from autotune.candidate import Candidate
from autotune.measure.measurer import Measurer, Samples
from autotune.measure.race import MOST_ROUNDS, more_rounds, race
from autotune.measure.statistics import LEAST_ROUNDS, Ratio, ratio


@dataclass(frozen=True)
class Standings:
    winner: Candidate  # may be the default launch
    tied: tuple[Candidate, ...]
    samples_us: Samples
    speedup: Ratio | None  # of the winner over the default

    @property
    def gain(self) -> bool:
        return self.speedup is not None and self.speedup.is_above_one


def decide(
    measurer: Measurer,
    contenders: Sequence[Candidate],
    default: Candidate | None,
    *,
    incumbents: Sequence[Candidate] = (),
    splits: Collection[Candidate] = (),
    driver_choice: Candidate | None = None,
    default_may_win: bool = False,
    allowance_s: float,
) -> Standings | None:
    """`contenders` come in the order that breaks ties. None if all of them fail on the way.

    `incumbents` reach the finals even if they lose the race. `driver_choice` names the size that
    the default launch gets. Those in `splits` win only by beating every single launch.
    """
    standing = race(measurer, contenders, allowance_s)
    if splits and all(candidate in splits for candidate in standing):
        singles = [candidate for candidate in contenders if candidate not in splits]
        incumbents = (
            [*incumbents, *race(measurer, singles, allowance_s)[:1]] if singles else incumbents
        )
    finalists = [*standing, *(c for c in contenders if c in incumbents and c not in standing)]
    samples = _time_afresh(measurer, finalists, default, allowance_s) if standing else {}
    finalists = [candidate for candidate in finalists if candidate in samples]
    if not finalists:
        return None

    def beats(one: Candidate, other: Candidate) -> bool:
        return ratio(samples[other], samples[one]).is_above_one

    winner = finalists[0]
    for rival in finalists:
        if beats(rival, winner):
            winner = rival
    if winner in splits:
        singles = [c for c in samples if c not in splits and (default_may_win or c != default)]
        winner = next((c for c in singles if not beats(winner, c)), winner)
    speedup = None
    if default in samples:
        if driver_choice in samples and not beats(winner, default):
            winner = driver_choice
        elif default_may_win and beats(default, winner):
            winner = default
        speedup = ratio(samples[default], samples[winner])
        if winner == driver_choice:  # the very same launch, so any difference is chance
            speedup = Ratio(speedup.value, min(speedup.low, 1), max(speedup.high, 1))
    tied = tuple(c for c in finalists if c != winner and not beats(winner, c))
    return Standings(winner, tied, samples, speedup)


def _time_afresh(
    measurer: Measurer,
    finalists: Sequence[Candidate],
    default: Candidate | None,
    allowance_s: float,
) -> Samples:
    samples: Samples = {candidate: [] for candidate in (*finalists, default) if candidate}
    began, rounds = measurer.clock_s(), LEAST_ROUNDS
    while (samples := more_rounds(measurer, samples, rounds)) and finalists[0] in samples:
        favourite = samples[finalists[0]]
        rounds = len(favourite)
        if all(ratio(own, favourite).is_clear for own in samples.values()):
            break
        if 2 * rounds > MOST_ROUNDS or 2 * (measurer.clock_s() - began) > allowance_s:
            break
    return samples
