"""Estimating the best size for a global size that nobody tuned, from those that were."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from autotune import model
from autotune.cache.entry import Build, Entry, Seen
from autotune.limits import Sizes
from autotune.model import Floats, Hardware
from autotune.sizes import Size

_FASTEST, _OTHERS = 14, 10  # observations taken from each entry
_SHORTLIST = 160
_SIGNAL, _NOISE, _DISTANT_NOISE = 0.1, 0.01, 0.02
_CAUTION = 0.5


@dataclass(frozen=True)
class Landscape:
    """Log time, over the best of the nearest tuned global size, as a function of the local size."""

    hardware: Hardware
    features: Floats
    weights: Floats
    slope: float
    offset: float

    @classmethod
    def fit(cls, nearest: Sequence[tuple[Entry, Build]], hardware: Hardware) -> "Landscape":
        parts, values, origins = [], [], []
        for rank, (entry, build) in enumerate(nearest):
            sample = _sample(build.seen)
            sizes = np.array([seen.local_size for seen in sample])
            parts.append(model.describe(sizes, entry.global_size, hardware))
            values += [math.log(seen.time_us / sample[0].time_us) for seen in sample]
            origins += [rank] * len(sample)
        features = np.concatenate([part[0] for part in parts], axis=1)
        prior = np.concatenate([part[1] for part in parts]).astype(float)
        origin = np.array(origins)
        # Each entry has its own unknown level; the prior's scale is unknown too.
        covariance = _SIGNAL * model.similarity(features, features) + 0.25 * np.outer(prior, prior)
        covariance += origin[:, None] == origin
        covariance += np.diag((_NOISE + _DISTANT_NOISE * np.sqrt(origin)) ** 2)
        weights = np.linalg.solve(covariance, np.array(values) - prior)
        slope, offset = 1 + 0.25 * prior @ weights, weights[origin == 0].sum()
        return cls(hardware, features, (_SIGNAL * weights).astype(np.float32), slope, offset)

    def best(self, sizes: Sizes, global_size: Size) -> tuple[Size, float]:
        """The most promising of these sizes, and its expected time over the tuned best."""
        features, prior = model.describe(sizes, global_size, self.hardware)
        if len(sizes) > _SHORTLIST:
            rows = prior.argpartition(_SHORTLIST)[:_SHORTLIST]
            sizes, features, prior = sizes[rows], features[:, rows], prior[rows]
        likeness = model.similarity(self.features, features)
        expected = self.weights @ likeness + np.float32(self.slope) * prior
        # Between two that promise the same, the one nearer to a measurement is the safer.
        row = (expected - _CAUTION * likeness.max(axis=0)).argmin()
        return tuple(sizes[row].tolist()), math.exp(min(expected[row] + self.offset, 20))


def _sample(seen: Sequence[Seen]) -> list[Seen]:
    rest = seen[_FASTEST:]
    return [*seen[:_FASTEST], *rest[:: len(rest) // _OTHERS + 1]]
