"""Statistics that assume nothing about the shape of the timing noise."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

TIE = 0.003  # differences below this are not worth telling apart
LEAST_ROUNDS = 6  # for a confidence interval


@dataclass(frozen=True)
class Ratio:
    value: float
    low: float  # of the 95% confidence interval
    high: float

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def is_above_one(self) -> bool:
        """Measurably, and by more than a tie."""
        return self.low > 1 and self.value > 1 + TIE

    @property
    def is_clear(self) -> bool:
        """Known to within the margin of a tie, or to a small part of the difference."""
        return self.width < max(2 * TIE, abs(self.value - 1) / 3)


def ratio(numerator_us: Sequence[float], denominator_us: Sequence[float]) -> Ratio:
    """Samples at one position come from one round, so drift cancels in their quotient.

    The interval is the sign test's.
    """
    quotients = sorted(a / b for a, b in zip(numerator_us, denominator_us, strict=True))
    cut = _outer_count(len(quotients))
    low, high = (quotients[cut - 1], quotients[-cut]) if cut else (0.0, math.inf)
    return Ratio(median(quotients), low, high)


def spread(samples_us: Sequence[float]) -> float:
    """A relative standard deviation that outliers do not inflate."""
    middle = median(samples_us)
    return 1.48 * median(abs(sample - middle) for sample in samples_us) / middle


@functools.cache
def _outer_count(count: int) -> int:
    """How far in from each end the median lies with 95% confidence."""
    cut, tail = 0, 1
    while tail <= 0.025 * 2**count:
        cut += 1
        tail += math.comb(count, cut)
    return cut
