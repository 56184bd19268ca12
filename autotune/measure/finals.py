"""Choosing among the fastest few, then timing them afresh for the figures that are reported.

A candidate that is picked for its low samples looks faster than it is, so no sample that chose
the winner also counts towards its gain.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from autotune.candidate import Candidate
from autotune.measure.measurer import Measurer, Samples
from autotune.measure.race import MOST_ROUNDS, more_rounds, race
from autotune.measure.statistics import LEAST_ROUNDS, TIE, Ratio, ratio

_FAR_SLOWER = 1.25
_NOISE_PATIENCE_S, _NOISE_PATIENCE_RATIO = 3.0, 4.5  # or that many times the usual finals
_OTHER_LAUNCH_RATIO = 1.1  # a default surely so far off is not the launch that the driver named


@dataclass(frozen=True)
class Standings:
    winner: Candidate  # may be the default launch
    tied: tuple[Candidate, ...]
    samples_us: Samples
    speedup: Ratio | None  # of the winner over the default
    noisy: bool  # the samples cannot rule out that another finalist is far faster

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
    began = measurer.clock_s()
    samples = _time_afresh(measurer, finalists, default, allowance_s) if standing else {}
    deadline = began + max(_NOISE_PATIENCE_S, _NOISE_PATIENCE_RATIO * (measurer.clock_s() - began))
    while finalists := [candidate for candidate in finalists if candidate in samples]:
        final = _Final(samples, finalists, default, driver_choice, default_may_win)
        if not final.is_in_doubt(winner := final.pick(splits)):
            return final.standings(winner, noisy=False)
        rounds, now = len(samples[winner]), measurer.clock_s()
        if 2 * rounds > MOST_ROUNDS or 2 * now - began > deadline:
            return final.standings(final.fastest, noisy=True)
        samples = more_rounds(measurer, samples, rounds)
    return None


@dataclass(frozen=True)
class _Final:
    samples: Samples
    finalists: Sequence[Candidate]
    default: Candidate | None
    driver_choice: Candidate | None
    default_may_win: bool

    @cached_property
    def default_twin(self) -> Candidate | None:
        """The driver's own size, unless the samples show that the default is another launch."""
        default, named = self.default, self.driver_choice
        if default not in self.samples or named not in self.samples:
            return None
        over = self.over(named, default)
        return None if max(over.low, 1 / over.high) > _OTHER_LAUNCH_RATIO else named

    @property
    def fallbacks(self) -> list[Candidate]:
        """What wins if the default is fastest. Its twin comes first, as a size cannot change."""
        is_safe = self.default_may_win and self.default in self.samples
        return [c for c in (self.default_twin, self.default if is_safe else None) if c]

    @property
    def rivals(self) -> list[Candidate]:
        """Those that a winner must not be far behind."""
        return [*self.finalists, *self.fallbacks[:1]]

    @property
    def fastest(self) -> Candidate:
        return self.no_slower_than_default(min(self.rivals, key=self.median_us))

    def median_us(self, candidate: Candidate) -> float:
        return median(self.samples[candidate])

    def over(self, one: Candidate, other: Candidate) -> Ratio:
        return ratio(self.samples[one], self.samples[other])

    def beats(self, one: Candidate, other: Candidate) -> bool:
        return self.over(other, one).is_above_one

    def pick(self, splits: Collection[Candidate]) -> Candidate:
        winner = self.finalists[0]
        for rival in self.finalists:
            if self.beats(rival, winner):
                winner = rival
        if winner in splits:
            singles = (rival for rival in self.rivals if rival not in splits)
            winner = next((single for single in singles if not self.beats(winner, single)), winner)
        default, twin = self.default, self.default_twin
        if default and twin and not (self.beats(winner, default) or self.beats(winner, twin)):
            winner = twin
        return self.no_slower_than_default(winner)

    def no_slower_than_default(self, winner: Candidate) -> Candidate:
        default = self.default
        if default in self.samples and self.median_us(winner) > self.median_us(default) * (1 + TIE):
            return next((each for each in self.fallbacks if not self.beats(winner, each)), winner)
        return winner

    def is_in_doubt(self, winner: Candidate) -> bool:
        """The samples leave open that another is far faster."""
        return any(self.over(winner, rival).high > _FAR_SLOWER for rival in self.rivals)

    def standings(self, winner: Candidate, noisy: bool) -> Standings:
        tied = tuple(c for c in self.finalists if c != winner and not self.beats(winner, c))
        samples, default, speedup = self.samples, self.default, None
        if default in samples:
            speedup = self.over(default, winner)
            if winner == self.default_twin:  # both rows time one launch, so they differ by chance
                samples = samples | dict.fromkeys(
                    [winner, default], samples[winner] + samples[default]
                )
                speedup = Ratio(1, min(speedup.low, 1), max(speedup.high, 1))
        return Standings(winner, tied, samples, speedup, noisy)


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
