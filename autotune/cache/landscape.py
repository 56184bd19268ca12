"""How fast each local size should be, judging by stored timings."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from autotune.cache.entry import Build, Entry, Seen
from autotune.search import prior as model
from autotune.search.prior import Floats, Hardware
from autotune.sizes import Size
from autotune.space.limits import Sizes

_FASTEST, _OTHERS = 14, 10  # observations taken from each entry
_SHORTLIST = 160
_DISTANT_NOISE = 0.02
_CAUTION = 0.5


class Landscape(NamedTuple):
    """Log time, over the best of the nearest tuned global size, as a function of the local size."""

    hardware: Hardware
    features: Floats
    weights: Floats
    slope: float

    @classmethod
    def fit(cls, nearest: Sequence[tuple[Entry, Build]], hardware: Hardware) -> "Landscape":
        belief, parts, values, origins, doubts = hardware.belief, [], [], [], []
        items = math.prod(nearest[0][0].global_size)
        for rank, (entry, build) in enumerate(nearest):
            sample = _sample(build.seen)
            sizes = np.array([seen.local_size for seen in sample])
            parts.append(model.describe(sizes, entry.global_size, hardware))
            scale = math.log(math.prod(entry.global_size) / items)
            values += [math.log(seen.time_us) - scale for seen in sample]
            doubts += [0.1 + 0.5 * abs(scale)] * len(sample)
            origins += [rank] * len(sample)
        features = np.concatenate([part[0] for part in parts], axis=1)
        prior = model.soften(np.concatenate([part[1] for part in parts]).astype(float))
        origin = np.array(origins)
        # Time grows only roughly with the work, so each entry's level is somewhat its own.
        covariance = belief.signal * model.similarity(features, features) + belief.slope * np.outer(
            prior, prior
        )
        covariance += belief.offset + (origin[:, None] == origin) * np.square(doubts)
        covariance += np.diag((belief.noise + _DISTANT_NOISE * np.sqrt(origin)) ** 2)
        weights = np.linalg.solve(
            covariance, model.soften(np.maximum(np.array(values) - values[0], -0.7)) - prior
        )
        slope = 1 + belief.slope * prior @ weights
        return cls(hardware, features, (belief.signal * weights).astype(np.float32), slope)

    def best(self, sizes: Sizes, global_size: Size) -> tuple[Size, float]:
        """The most promising of these sizes, and a measure of its time."""
        features, prior = model.describe(sizes, global_size, self.hardware)
        if len(sizes) > _SHORTLIST:
            rows = prior.argpartition(_SHORTLIST)[:_SHORTLIST]
            sizes, features, prior = sizes[rows], features[:, rows], prior[rows]
        likeness = model.similarity(self.features, features)
        expected = self.weights @ likeness + np.float32(self.slope) * model.soften(prior)
        # Between two that promise the same, the one nearer to a measurement is the safer.
        row = (expected - _CAUTION * likeness.max(axis=0)).argmin()
        return tuple(sizes[row].tolist()), float(expected[row])


def _sample(seen: Sequence[Seen]) -> list[Seen]:
    rest = seen[_FASTEST:]
    return [*seen[:_FASTEST], *rest[:: len(rest) // _OTHERS + 1]]
