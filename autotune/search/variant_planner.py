"""Planning over macros and local sizes together, where a new build is dear.

Nothing is known of what a macro does, so the weight of each is learned from the timings.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from autotune.candidate import Value
from autotune.search.planner import Planner
from autotune.search.prior import Belief, Floats
from autotune.search.surrogate import CAPACITY, Doubles, Surrogate, fit_scales
from autotune.space.space import Indexes

_BELIEF = Belief(offset=0.01, slope=0, signal=1, noise=0.07)
_POOL = 5000
_OPENING = 8  # drawn at random, as a model of nothing would only mislead
_REFIT_EVERY = 10
_FIT_ON = 100
_OPTIMISM = 2.3
_LEADERS, _GOOD_SIZES, _LOOKS = 6, 10, 6
_THRIFT = 0.8  # below 1, as a build also opens all its other sizes


class VariantPlanner(Planner):
    def _start(self) -> None:
        self._seen: list[int] = []
        self._columns = [_encode(values) for values in self.space.parameters.values()]
        self._refresh()

    def _learn(self, index: int, time_us: float | None) -> None:
        self._seen.append(index)
        place = int(self._pool.searchsorted(index))
        pooled = place < len(self._pool) and self._pool[place] == index
        if pooled and len(self._seen) % _REFIT_EVERY and len(self._modelled) < CAPACITY:
            self._surrogate.add([place])
            self._modelled.append(index)
        elif len(self._seen) < 4 * CAPACITY or not self.open[self._pool].any():
            self._stale = True

    def propose(self, count: int = 1, taken: Collection[int] = ()) -> list[int]:
        if self._stale or not self.open[self._pool].any():
            self._refresh()
        return super().propose(count, taken)

    def loose_ends(self) -> list[int]:
        """The leading variants at the best sizes, and their neighbours at a few.

        One step in a macro can change how a kernel compiles, which no smooth model foresees.
        """
        space = self.space
        ranked = np.array(sorted(self.times, key=self.times.__getitem__), np.int64)
        leaders = list(dict.fromkeys(space.variants_at(ranked).tolist()))[:_LEADERS]
        good_rows = list(dict.fromkeys(self._rows(ranked).tolist()))[:_GOOD_SIZES]

        def at_good_sizes(variant: int) -> list[int]:
            found = space.find(variant * len(space.sizes) + np.array(good_rows))
            return [int(index) for index in found[self.open[found]]]

        looks = Counter(space.variants_at(np.array(self._seen)).tolist())
        near = dict.fromkeys(n for variant in leaders for n in space.neighbours(variant, reach=1))
        ends = [index for variant in leaders for index in at_good_sizes(variant)]
        # A fast variant may have been met at a size that does not suit it.
        ends += [i for n in near if 0 < looks[n] < _LOOKS for i in at_good_sizes(n)[:1]]
        if ends:
            return ends
        for variant in (variant for variant in near if not looks[variant]):
            own = space.span(variant)
            any_size = own.start + np.flatnonzero(self.open[own])[-1:]
            ends += at_good_sizes(variant)[:1] or any_size.tolist()
        return ends

    def _merit(self) -> Doubles:
        """The logarithm of the expected improvement for the time that it costs."""
        dear = ~np.isin(self._variants, list(self.built))
        cost = _THRIFT * np.log(self.build_cost) * dear
        if len(self._seen) < _OPENING or not self.times:
            return np.asarray(
                self._random.gumbel(size=len(self._pool))
                - 2 * self._doubt
                - cost * (len(self._seen) % 2)
            )
        values = self._speeds(self._modelled)
        mean, deviation, surprise = self._surrogate.predict(values)
        reach = _OPTIMISM * surprise * deviation + 1e-9
        gain = reach * np.logaddexp(0, 1.7 * np.maximum((mean - values.max()) / reach, -300))
        return np.log(gain) - self._doubt - cost  # type: ignore[no-any-return]

    def _without(self, merit: Doubles, place: int) -> Doubles:
        """The rest of a batch is for builders, so it must be other variants, not yet built."""
        spent = np.isin(self._variants, [*self.built, self._variants[place]])
        likeness = np.minimum(self._surrogate.likeness([place])[0], 0.99)
        return np.where(spent, -np.inf, merit + np.log1p(-(likeness**2)))

    def _speeds(self, indexes: list[int]) -> Doubles:
        """Relative speed, which makes little of the differences among slow candidates."""
        slowest = max(self.times.values())
        speeds = min(self.times.values()) / np.array([self.times.get(i, slowest) for i in indexes])
        return speeds - speeds.mean()  # type: ignore[no-any-return]

    def _refresh(self) -> None:
        ranked = sorted(self._seen, key=lambda index: self.times.get(index, np.inf))
        self._modelled = _spread(ranked, CAPACITY - _REFIT_EVERY)
        self._pool = self._choose_pool(ranked)
        self._variants = self.space.variants_at(self._pool)
        features, self._doubt = self._describe(self._pool)
        if not self._seen:
            self._scales = np.ones(len(features))
        if len(self._seen) >= _OPENING and self.times:
            sample = _spread(ranked, _FIT_ON)
            known = features[:, self._pool.searchsorted(sample)]
            self._scales = fit_scales(known, self._speeds(sample), self._scales, _BELIEF)
        features *= self._scales[:, None].astype(np.float32)
        self._surrogate = Surrogate(features, np.zeros(len(self._pool), np.float32), _BELIEF)
        if self._modelled:
            self._surrogate.add(self._pool.searchsorted(self._modelled).tolist())
        self._stale = False

    def _choose_pool(self, ranked: list[int]) -> Indexes:
        """Of a large space: what is known, the neighbours of the best, and a random share."""
        space, rows = self.space, len(self.space.sizes)
        if len(space) <= _POOL:
            return np.arange(len(space))
        plausible = self.prior.argsort(kind="stable")[:100]
        leaders = self._rows(np.array(ranked[:3], np.int64))
        keys = [
            variant * rows + plausible
            for variant in space.variants_at(np.array(ranked[:40], np.int64))
        ]
        for variant in dict.fromkeys(space.variants_at(np.array(ranked[:20], np.int64)).tolist()):
            keys += [other * rows + leaders for other in space.neighbours(variant, reach=8)]
        near = space.find(np.unique(np.concatenate([np.zeros(0, np.int64), *keys])))
        near = self._random.permutation(near)[: _POOL // 2]
        drawn = self._random.integers(len(space), size=3 * _POOL)
        drawn = drawn[self.open[drawn]]
        luck = self.prior[self._rows(drawn)] * 3 - self._random.gumbel(size=len(drawn))
        chosen: list[Any] = [
            ranked,
            near,
            drawn[luck.argsort()[: _POOL // 2]],
            [self.open.argmax()],
        ]
        return np.unique(np.concatenate(chosen)).astype(np.int64)

    def _describe(self, indexes: Indexes) -> tuple[Floats, Doubles]:
        """Features, and how much is to be doubted beforehand: powers of two tend to win."""
        rows = self._rows(indexes)
        sides, odd = np.log2(self.space.sizes[rows].T), self._odd[rows]
        features = [*(sides / 2), sides.sum(axis=0) / 2, odd]
        doubt = self.prior[rows] - self.prior.min() + 1.3 * odd
        for (column, unusual), choice in zip(
            self._columns, self.space.choices_at(indexes), strict=True
        ):
            features += list(column[:, choice])
            doubt += 0.4 * unusual[choice]
        return np.array(features, np.float32), doubt


def _encode(values: Sequence[Value]) -> tuple[Doubles, Doubles]:
    """Features of each value of a macro, and which values are no power of two."""
    if not all(isinstance(value, int | float) for value in values):
        steps = np.eye(len(values)) if len(values) <= 8 else np.linspace(0, 1.5, len(values))[None]
        return steps, np.zeros(len(values))
    numbers = np.array(values, float)
    place = np.log2(numbers) if numbers.min() > 0 else numbers.argsort().argsort()
    unusual = np.array([isinstance(v, int) and v > 0 and v & (v - 1) != 0 for v in values], float)
    scaled = 1.5 * (place - place.min()) / max(np.ptp(place), 1e-9)
    return np.array([scaled, 0.75 * unusual] if unusual.any() else [scaled]), unusual


def _spread(ranked: list[int], most: int) -> list[int]:
    """The best half of `most`, and an even share of the rest."""
    rest = ranked[most // 2 :]
    return ranked[: most // 2] + rest[:: (len(rest) - 1) // (most // 2) + 1 or 1]
