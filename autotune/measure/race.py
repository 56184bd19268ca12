"""Timing contenders in rounds, and dropping each once it is shown to be slower than the leader."""

from collections.abc import Sequence
from statistics import median

from autotune.candidate import Candidate
from autotune.measure.measurer import Measurer, Samples
from autotune.measure.statistics import LEAST_ROUNDS, TIE, Ratio, ratio

MOST_ROUNDS = 192
_MOST_DOUBT = 0.03  # however noisy the samples, a larger gap is no tie


def race(
    measurer: Measurer, contenders: Sequence[Candidate], allowance_s: float
) -> list[Candidate]:
    """Those still standing, the one to pick first. Ties keep the order of `contenders`."""
    samples: Samples = {candidate: [] for candidate in contenders}
    deadline, rounds = measurer.clock_s() + allowance_s, 2
    behind = dict.fromkeys(samples, Ratio(1, 1, 1))
    while len(samples) > 1:
        began = measurer.clock_s()
        if not (samples := more_rounds(measurer, samples, rounds)):
            return []
        leader = min(samples.values(), key=median)
        behind = {candidate: ratio(own, leader) for candidate, own in samples.items()}
        samples = {c: own for c, own in samples.items() if not behind[c].is_above_one}
        settled = all(behind[c].width < 2 * TIE for c in samples)
        now = measurer.clock_s()
        affordable = int((deadline - now) / (now - began) * rounds)
        rounds = min(2 * len(leader), MOST_ROUNDS - len(leader), affordable)
        if settled or rounds < 1:
            break
    best = min(behind[c].value for c in samples)

    def is_close(own: Ratio) -> bool:
        doubt = own.width / 4 if own.low else 0
        return own.value <= best + max(TIE, min(doubt, _MOST_DOUBT))

    standing = sorted(samples, key=lambda c: 0 if is_close(behind[c]) else behind[c].value)
    # The finals need several rounds of all of them; slow kernels cannot afford many.
    first = samples[standing[0]] or [1]
    is_steady = max(first) < (1 + 2 * TIE) * min(first)
    finalists = allowance_s * 1e6 / LEAST_ROUNDS / median(first)
    return standing[: max(1 if is_steady else 2, int(finalists))]


def more_rounds(measurer: Measurer, samples: Samples, rounds: int) -> Samples:
    """A candidate that fails is left out."""
    return {c: samples[c] + new for c, new in measurer.time(list(samples), rounds).items()}
