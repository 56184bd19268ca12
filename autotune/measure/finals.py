"""Choosing among the fastest few, then timing them afresh for the figures that are reported.

A candidate that is picked for its low samples looks faster than it is, so no sample that chose
the winner also counts towards its gain.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from autotune.candidate import Candidate
from autotune.measure.measurer import Measurer
from autotune.measure.statistics import Ratio, ratio

TIE = 0.003  # differences below this are not worth telling apart
_LEAST_ROUNDS, _MOST_ROUNDS = 6, 192

Samples = dict[Candidate, list[float]]


@dataclass(frozen=True)
class Verdict:
    winner: Candidate  # may be the default launch
    tied: tuple[Candidate, ...]
    samples_us: Samples
    speedup: Ratio | None  # of the winner over the default

    @property
    def gain(self) -> bool:
        return self.speedup is not None and _is_above_one(self.speedup)


def warm_up(measurer: Measurer, candidate: Candidate, launch_us: float) -> None:
    """Launch until the times stop falling: clocks rise and caches fill."""
    rounds, deadline = int(min(10, 2000 / launch_us)), time.monotonic() + 0.1
    previous = launch_us * 2
    while rounds and time.monotonic() < deadline and (timed := measurer.time([candidate], rounds)):
        if (current := median(timed[candidate])) > previous * 0.98:
            return
        previous = current


def decide(
    measurer: Measurer,
    contenders: Sequence[Candidate],
    default: Candidate | None,
    *,
    incumbents: Sequence[Candidate] = (),
    driver_pick: Candidate | None = None,
    default_may_win: bool = False,
    allowance_s: float,
) -> Verdict | None:
    """`contenders` come in the order that breaks ties. None if all of them fail on the way."""
    standing = _race(measurer, contenders, allowance_s)
    finalists = [*standing, *(c for c in contenders if c in incumbents and c not in standing)]
    samples = _confirm(measurer, finalists, default, allowance_s) if standing else {}
    finalists = [candidate for candidate in finalists if candidate in samples]
    if not finalists:
        return None
    winner = finalists[0]
    for rival in finalists:
        if _is_above_one(ratio(samples[winner], samples[rival])):
            winner = rival
    speedup = None
    if default in samples:
        if driver_pick in samples and not _is_above_one(ratio(samples[default], samples[winner])):
            winner = driver_pick
        elif default_may_win and _is_above_one(ratio(samples[winner], samples[default])):
            winner = default
        speedup = ratio(samples[default], samples[winner])
        if winner == driver_pick:  # the very same launch, so any difference is chance
            speedup = Ratio(speedup.value, min(speedup.low, 1), max(speedup.high, 1))
    tied = [
        c
        for c in finalists
        if c != winner and not _is_above_one(ratio(samples[c], samples[winner]))
    ]
    return Verdict(winner, tuple(tied), samples, speedup)


def _race(
    measurer: Measurer, contenders: Sequence[Candidate], allowance_s: float
) -> list[Candidate]:
    """Those not shown to be slower than the leader, the one to pick first."""
    samples: Samples = {candidate: [] for candidate in contenders}
    deadline, rounds = time.monotonic() + allowance_s, 2
    behind = dict.fromkeys(samples, Ratio(1, 1, 1))
    while len(samples) > 1:
        began = time.monotonic()
        if not (samples := _extend(measurer, samples, rounds)):
            return []
        leader = min(samples.values(), key=median)
        behind = {candidate: ratio(own, leader) for candidate, own in samples.items()}
        samples = {c: own for c, own in samples.items() if not _is_above_one(behind[c])}
        settled = all(behind[c].high - behind[c].low < 2 * TIE for c in samples)
        round_s = (time.monotonic() - began) / rounds
        rounds = min(
            2 * len(leader),
            _MOST_ROUNDS - len(leader),
            int((deadline - time.monotonic()) / round_s),
        )
        if settled or rounds < 1:
            break
    best = min(behind[c].value for c in samples) if samples else 1

    def close(candidate: Candidate) -> bool:
        own = behind[candidate]
        doubt = (own.high - own.low) / 4 if own.low else 0
        return own.value <= best + max(TIE, min(doubt, 0.03))

    standing = sorted(samples, key=lambda c: 0 if close(c) else behind[c].value)
    # The next stage needs six rounds of all of them; slow kernels cannot afford many.
    affordable = allowance_s * 1e6 / _LEAST_ROUNDS / median(samples[standing[0]] or [1])
    return standing[: max(2, int(affordable))]


def _confirm(
    measurer: Measurer,
    finalists: Sequence[Candidate],
    default: Candidate | None,
    allowance_s: float,
) -> Samples:
    samples: Samples = {candidate: [] for candidate in (*finalists, default) if candidate}
    start, rounds = time.monotonic(), _LEAST_ROUNDS
    while (samples := _extend(measurer, samples, rounds)) and finalists[0] in samples:
        winner = samples[finalists[0]]
        rounds = len(winner)
        if all(_is_clear(ratio(own, winner)) for own in samples.values()):
            break
        if 2 * rounds > _MOST_ROUNDS or 2 * (time.monotonic() - start) > allowance_s:
            break
    return samples


def _extend(measurer: Measurer, samples: Samples, rounds: int) -> Samples:
    return {c: samples[c] + new for c, new in measurer.time(list(samples), rounds).items()}


def _is_above_one(measured: Ratio) -> bool:
    return measured.low > 1 and measured.value > 1 + TIE


def _is_clear(measured: Ratio) -> bool:
    """Known to within the margin of a tie, or to a small part of the difference."""
    return measured.high - measured.low < max(2 * TIE, abs(measured.value - 1) / 3)
