"""Planning over macros and local sizes together, where a new build is dear.

Nothing is known of what a macro does, so the length scale of each is learned from the timings.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from autotune.candidate import Value
from autotune.search.constants import MODEL, VARIANT_SEARCH, Covariance, VariantModel
from autotune.search.planner import BasePlanner
from autotune.search.prior import Floats, Hardware
from autotune.search.surrogate import Doubles, Surrogate, fit_relevance
from autotune.sizes import Size
from autotune.space.space import Indexes, Space

_LOGISTIC_SLOPE = 1.7  # at which the logistic function is nearest to the normal distribution
# These keep divisions and logarithms finite.
_TINY, _LEAST_Z_SCORE, _MOST_CORRELATION = 1e-9, -300, 0.99


class VariantPlanner(BasePlanner):
    """Proposes the candidate with the most expected improvement in speed for its cost."""

    def __init__(self, space: Space, global_size: Size, hardware: Hardware, seed: int) -> None:
        super().__init__(space, global_size, hardware, seed)
        self._fitted = fitted = hardware.fitted.variants
        self._covariance = Covariance(
            fitted.level_variance,
            slope_variance=0,
            signal_variance=1,
            noise_deviation=fitted.noise_deviation,
        )
        self._tried: list[int] = []
        self._macros = [_encode(values, fitted) for values in space.parameters.values()]
        self._refit()

    def loose_ends(self) -> list[int]:
        """The leading variants at the best sizes, and their neighbours at a few.

        One step in a macro can change how a kernel compiles, which no smooth model foresees.
        """
        space = self.space
        ranked = np.array(sorted(self.times, key=self.times.__getitem__), np.int64)
        leaders = _distinct(space.variants_at(ranked))[: VARIANT_SEARCH.closing_variants]
        good_rows = _distinct(self.space.rows_at(ranked))[: VARIANT_SEARCH.closing_sizes]

        def at_good_sizes(variant: int) -> list[int]:
            found = space.find(variant * len(space.sizes) + np.array(good_rows))
            return [int(index) for index in found[self.open[found]]]

        trials = Counter(space.variants_at(np.array(self._tried)).tolist())
        near = dict.fromkeys(n for variant in leaders for n in space.neighbours(variant, reach=1))
        ends = [index for variant in leaders for index in at_good_sizes(variant)]
        # A fast variant may have been met at a size that does not suit it.
        for variant in near:
            if 0 < trials[variant] < VARIANT_SEARCH.closing_neighbour_trials:
                ends += at_good_sizes(variant)[:1]
        for variant in near:
            if not trials[variant]:
                own = space.span(variant)
                any_size = own.start + np.flatnonzero(self.open[own])[-1:]
                ends += at_good_sizes(variant)[:1] or any_size.tolist()
        return ends

    def _learn(self, index: int, time_us: float | None) -> None:
        self._tried.append(index)
        place, trials = self._place(index), len(self._tried)
        has_room = len(self._observed) < MODEL.most_observations
        if place is not None and has_room and trials % VARIANT_SEARCH.refit_every_trials:
            self._surrogate.observe([place])
            self._observed.append(index)
        elif trials < VARIANT_SEARCH.refit_until_trials or not self.open[self._pool].any():
            self._refit_due = True

    def _current_pool(self) -> Indexes:
        """After a refit, if one is due."""
        if self._refit_due or not self.open[self._pool].any():
            self._refit()
        return self._pool

    def _acquisition(self) -> Doubles:
        """The logarithm of the expected improvement for the time that it costs."""
        unbuilt = ~np.isin(self._variants, list(self.built))
        log_cost: Doubles = VARIANT_SEARCH.build_cost_exponent * np.log(self.build_cost) * unbuilt
        if self._in_opening():
            # The greatest of these is a weighted draw. Every other one ignores the cost of a build.
            draw = self._random.gumbel(size=len(self._pool))
            draw -= self._fitted.opening_penalty_weight * self._penalty
            return draw - log_cost if len(self._tried) % 2 else draw
        speeds = self._speeds(self._observed)
        mean, deviation, amplitude = self._surrogate.posterior(speeds)
        deviation = self._fitted.exploration * amplitude * deviation + _TINY
        z_score = np.maximum((mean - speeds.max()) / deviation, _LEAST_Z_SCORE)
        # Up to a factor, and with a logistic distribution for the normal, which NumPy lacks.
        improvement: Doubles = deviation * np.logaddexp(0, _LOGISTIC_SLOPE * z_score)
        return np.log(improvement) - self._penalty - log_cost

    def _batch_penalty(self, place: int) -> Doubles:
        """The rest of a batch is for builders, so it must be other variants, not yet built."""
        built = np.isin(self._variants, [*self.built, self._variants[place]])
        correlation = np.minimum(self._surrogate.correlation([place])[0], _MOST_CORRELATION)
        return np.where(built, np.inf, -np.log1p(-(correlation**2)))

    def _in_opening(self) -> bool:
        return len(self._tried) < VARIANT_SEARCH.opening_trials or not self.times

    def _speeds(self, indexes: list[int]) -> Doubles:
        """Relative speed, which makes little of the differences among slow candidates."""
        fastest_us, slowest_us = min(self.times.values()), max(self.times.values())
        speeds = fastest_us / np.array([self.times.get(index, slowest_us) for index in indexes])
        return np.asarray(speeds - speeds.mean())

    def _refit(self) -> None:
        """Choose a new pool, learn the length scales, and start a surrogate on both."""
        ranked = sorted(self._tried, key=lambda index: self.times.get(index, np.inf))
        self._observed = _thin(ranked, MODEL.most_observations - VARIANT_SEARCH.refit_every_trials)
        self._pool = self._choose_pool(ranked)
        self._variants = self.space.variants_at(self._pool)
        features, self._penalty = self._describe(self._pool)
        if not self._tried:
            self._relevance = np.ones(len(features))
        if not self._in_opening():
            sample = _thin(ranked, VARIANT_SEARCH.refit_observations)
            known, speeds = features[:, self._pool.searchsorted(sample)], self._speeds(sample)
            self._relevance = fit_relevance(known, speeds, self._relevance, self._covariance)
        features *= self._relevance[:, None].astype(np.float32)
        no_prior = np.zeros(len(self._pool), np.float32)
        self._surrogate = Surrogate(features, no_prior, self._covariance)
        if self._observed:
            self._surrogate.observe(self._pool.searchsorted(self._observed).tolist())
        self._refit_due = False

    def _choose_pool(self, ranked: list[int]) -> Indexes:
        """Of a large space: what was tried, candidates near the best, and a random share."""
        if len(self.space) <= VARIANT_SEARCH.pool_candidates:
            return np.arange(len(self.space))
        half = VARIANT_SEARCH.pool_candidates // 2
        near = self._random.permutation(self._near_best(np.array(ranked, np.int64)))[:half]
        drawn = self._random.integers(len(self.space), size=VARIANT_SEARCH.pool_draws)
        drawn = drawn[self.open[drawn]]
        penalty = VARIANT_SEARCH.pool_prior_weight * self.prior[self.space.rows_at(drawn)]
        drawn = drawn[(penalty - self._random.gumbel(size=len(drawn))).argsort()[:half]]
        any_open = self.open.argmax()
        parts: list[Any] = [ranked, near, drawn, [any_open]]
        return np.unique(np.concatenate(parts)).astype(np.int64)

    def _near_best(self, ranked: Indexes) -> Indexes:
        """The fastest variants at other sizes, and their neighbours at the fastest sizes."""
        space, stride = self.space, len(self.space.sizes)
        variants = space.variants_at(ranked)
        prior_rows = self.prior.argsort(kind="stable")[: VARIANT_SEARCH.pool_prior_sizes]
        fastest_rows = self.space.rows_at(ranked[: VARIANT_SEARCH.pool_fastest_sizes])
        resized = variants[: VARIANT_SEARCH.pool_resized_trials, None] * stride + prior_rows
        keys = [resized.ravel()]
        for variant in _distinct(variants[: VARIANT_SEARCH.pool_varied_trials]):
            neighbours = space.neighbours(variant, VARIANT_SEARCH.pool_reach_values)
            keys += [other * stride + fastest_rows for other in neighbours]
        return space.find(np.unique(np.concatenate(keys)))

    def _describe(self, indexes: Indexes) -> tuple[Floats, Doubles]:
        """Features, and each candidate's penalty beforehand: powers of two tend to win."""
        fitted, rows = self._fitted, self.space.rows_at(indexes)
        log_sides, irregular = np.log2(self.space.sizes[rows].T), self._irregular[rows]
        features = [
            octaves / fitted.side_octaves for octaves in (*log_sides, log_sides.sum(axis=0))
        ]
        features.append(irregular)
        penalty = self.prior[rows] - self.prior.min() + fitted.irregular_size_penalty * irregular
        choices = self.space.choices_at(indexes)
        for (value_features, value_penalty), choice in zip(self._macros, choices, strict=True):
            features += list(value_features[:, choice])
            penalty += value_penalty[choice]
        return np.array(features, np.float32), penalty


def _encode(values: Sequence[Value], fitted: VariantModel) -> tuple[Doubles, Doubles]:
    """The features (one column a value) and the penalty of each value of a macro."""
    count = len(values)
    if not all(isinstance(value, int | float) for value in values):
        if count <= VARIANT_SEARCH.most_categories:
            return np.eye(count), np.zeros(count)
        return np.linspace(0, fitted.value_span, count)[None], np.zeros(count)
    numbers = np.array(values, float)
    position = np.log2(numbers) if numbers.min() > 0 else numbers.argsort().argsort()
    features = [fitted.value_span * (position - position.min()) / max(np.ptp(position), _TINY)]
    irregular = np.array([isinstance(v, int) and v > 0 and v & (v - 1) != 0 for v in values], float)
    if irregular.any():
        features.append(fitted.irregular_value_gap * irregular)
    return np.array(features), fitted.irregular_value_penalty * irregular


def _thin(ranked: list[int], most: int) -> list[int]:
    """The best half of `most`, and an even share of the rest."""
    half = most // 2
    rest = ranked[half:]
    step = max(1, (len(rest) - 1) // half + 1)
    return ranked[:half] + rest[::step]


def _distinct(numbers: Indexes) -> list[int]:
    """In the order of their first appearance."""
    return list(dict.fromkeys(numbers.tolist()))
