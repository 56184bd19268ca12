"""A sum that cancels is only as exact as its terms, so a right one may differ widely from another.

Launches on inputs that differ by a few roundings show how far such a result can move.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from autotune.checks import tolerance
from autotune.opencl.arguments import Array
from autotune.worker.session import Invocation

_LAUNCHES = 3
_JITTER_ULPS = 16
_PATTERN = 65521  # values that are jittered apart; longer buffers repeat the pattern
_LEAST_TERMS = 16  # for each result, or rounding cannot pile up
_AMPLIFIED = 10  # a result that moves this much more than its inputs comes of cancelling
_PILE_UP = 4  # rounding grows as the root of the terms, over this
_MOST_ROUNDINGS = 16  # of the sum of all terms' sizes: a larger difference is no rounding


@dataclass(frozen=True)
class Results:
    """A sample of one output buffer, or one part of an observed value."""

    values: Array
    count: int  # of the values that the sample is from
    float_bytes: int


class Jitter:
    def __init__(self, invocation: Invocation) -> None:
        self._invocation = invocation
        samples = {index: tolerance.float_sample(data) for index, data in invocation.memory.items()}
        self._samples = {index: own for index, own in samples.items() if own.any()}
        self._terms = max((invocation.memory[i].array.size for i in self._samples), default=0)

    def may_matter(self, results: Results) -> bool:
        return results.values.dtype.kind == "f" and self._terms >= _LEAST_TERMS * results.count

    def invocations(self) -> Iterator[Invocation]:
        """Floats only grow, so that one that is cast to an integer stays that integer."""
        for seed in range(_LAUNCHES):
            substitutes = {}
            for index, sample in self._samples.items():
                data, ulp = self._invocation.memory[index], np.finfo(sample.dtype).eps
                values = data.raw.view(sample.dtype)
                chosen = np.random.default_rng([seed, index]).integers(2, size=_PATTERN)
                factors = (1 + _JITTER_ULPS * ulp * chosen).astype(sample.dtype)
                with np.errstate(all="ignore"):
                    jittered = values * np.resize(factors, len(values))
                array = jittered.view(data.array.dtype).reshape(data.array.shape)
                substitutes[index] = replace(data, array=array)
            yield self._invocation.with_data(substitutes)

    def floor(self, launches: Sequence[Results]) -> float:
        """The error to allow, from one output of each of those launches."""
        first = launches[0]
        if not self.may_matter(first) or len({each.values.shape for each in launches}) > 1:
            return 0.0
        values, ulp = np.array([each.values.ravel() for each in launches], float), _ulp(first)
        with np.errstate(all="ignore"):
            moves = np.ptp(values, axis=0)
            cancels = np.isfinite(moves) & (
                moves > _AMPLIFIED * _JITTER_ULPS * ulp * abs(values[0])
            )
        if not cancels.any():
            return 0.0
        terms = self._terms / first.count
        floor = float(np.median(moves[cancels])) * math.sqrt(terms) / _PILE_UP
        return min(floor, _MOST_ROUNDINGS * ulp * terms * self._largest_term())

    def _largest_term(self) -> float:
        """As of a product of two inputs. The limit keeps a race from passing for rounding."""
        samples = (np.abs(own[np.isfinite(own)]).astype(float) for own in self._samples.values())
        size = max((float(np.quantile(own, 0.9)) for own in samples if len(own)), default=0.0)
        return max(1.0, size) ** 2


def _ulp(results: Results) -> float:
    return float(np.finfo(f"f{min(results.float_bytes, 8)}").eps)
