"""A Gaussian process over a fixed pool of candidates, updated as observations arrive."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from autotune.search.constants import MODEL, Covariance
from autotune.search.prior import Floats, correlation

Doubles = NDArray[np.float64]

_TINY = 1e-12  # keeps a variance positive despite rounding


class Posterior(NamedTuple):
    """What the observations say of each candidate in the pool."""

    mean: Doubles
    deviation: Doubles
    amplitude: float  # the most likely factor on `deviation`, judging by the residuals


class Surrogate:
    """The value is `prior`, scaled and shifted by unknown amounts, plus a smooth remainder.

    A place is a position in the pool.
    """

    def __init__(self, features: Floats, prior: Floats, covariance: Covariance) -> None:
        self._features, self._prior, self._covariance = features, prior.astype(float), covariance
        level, slope, signal, _ = covariance
        self._variance = level + slope * self._prior**2 + signal
        # The inverse Cholesky factor of the observations' covariance, and its product with their
        # covariance with the pool. Each gains a row for each observation.
        self._whiten = np.zeros((MODEL.most_observations, MODEL.most_observations))
        self._whitened = np.empty((MODEL.most_observations, len(prior)))
        self._observed: list[int] = []

    def correlation(self, places: Sequence[int]) -> Floats:
        """Of each of these places (rows) with the whole pool."""
        return correlation(self._features[:, places], self._features)

    def observe(self, places: Sequence[int]) -> None:
        """The values come later, since all of them change when a new best is found."""
        level, slope, signal, noise = self._covariance
        old, new = len(self._observed), len(self._observed) + len(places)
        overlap = self._whitened[:old, places].T
        # The covariance of these places with the pool, given the earlier observations.
        # In place, since each array may have megabytes.
        rows = np.outer(slope * self._prior[places], self._prior)
        rows += level
        rows += signal * self.correlation(places)
        if old:
            rows -= overlap @ self._whitened[:old]
        own = rows[:, places] + noise**2 * np.eye(len(places))
        whiten = np.linalg.inv(np.linalg.cholesky(own))
        rows = np.dot(whiten, rows, out=self._whitened[old:new])
        self._whiten[old:new, :old] = -whiten @ overlap @ self._whiten[:old, :old]
        self._whiten[old:new, old:new] = whiten
        self._variance -= np.einsum("ij,ij->j", rows, rows)
        self._observed += places

    def posterior(self, values: Doubles) -> Posterior:
        """Given a value for each observation, in their order."""
        count = len(values)
        residuals = self._whiten[:count, :count] @ (values - self._prior[self._observed])
        return Posterior(
            mean=self._prior + residuals @ self._whitened[:count],
            deviation=np.sqrt(np.maximum(self._variance, _TINY)),
            amplitude=float(np.sqrt(residuals @ residuals / max(count, 1))),
        )


def fit_relevance(
    features: Floats, values: Doubles, relevance: Doubles, covariance: Covariance
) -> Doubles:
    """Each feature's inverse length scale, a few steps nearer to the most probable one.

    For a process with no prior mean and a signal variance of 1.
    """
    squared_gaps = np.square(features[:, :, None] - features[:, None, :], dtype=float)
    log_relevance, count = np.log(relevance), len(values)
    noise = covariance.noise_deviation**2 * np.eye(count)
    for _ in range(MODEL.fit_steps):
        weights = np.exp(2 * log_relevance)
        distance = np.sqrt(np.tensordot(weights, squared_gaps, 1))
        decay = np.exp(-distance)
        inverse = np.linalg.inv((1 + distance) * decay + covariance.level_variance + noise)
        # The gradient of the log marginal likelihood, at the most likely amplitude.
        solved = inverse @ values
        sensitivity = np.outer(solved, solved) * count / (values @ solved + _TINY) - inverse
        gradient = -0.5 * weights * np.tensordot(squared_gaps, sensitivity * decay, 2)
        gradient -= MODEL.fit_prior_precision * log_relevance
        step = MODEL.fit_rate * gradient
        log_relevance += np.clip(step, -MODEL.fit_longest_step, MODEL.fit_longest_step)
    return np.exp(log_relevance)
