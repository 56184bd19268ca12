"""A Gaussian process over a fixed pool of candidates, updated as observations arrive."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from autotune.search.prior import Belief, Floats, similarity

Doubles = NDArray[np.float64]

CAPACITY = 320  # observations; a sweep goes on in the order that these suggest


class Surrogate:
    """The value is `prior`, scaled and shifted by unknown amounts, plus a smooth remainder."""

    def __init__(self, features: Floats, prior: Floats, belief: Belief) -> None:
        self._features, self._prior, self._belief = features, prior.astype(float), belief
        self._variance = belief.offset + belief.slope * self._prior**2 + belief.signal
        # Each observation's covariance with the pool, whitened, and the matrix that whitens.
        self._rows = np.empty((CAPACITY, len(prior)))
        self._whiten = np.zeros((CAPACITY, CAPACITY))
        self._seen: list[int] = []

    def likeness(self, places: Sequence[int]) -> Floats:
        return similarity(self._features[:, places], self._features)

    def add(self, places: Sequence[int]) -> None:
        """The values come later, since all of them change when a new best is found."""
        belief, old, new = self._belief, len(self._seen), len(self._seen) + len(places)
        overlap = self._rows[:old, places].T
        rows = np.outer(belief.slope * self._prior[places], self._prior) + belief.offset
        rows += belief.signal * self.likeness(places) - overlap @ self._rows[:old]
        own = rows[:, places] + belief.noise**2 * np.eye(len(places))
        whiten = np.linalg.inv(np.linalg.cholesky(own))
        self._rows[old:new] = rows = np.dot(whiten, rows)
        self._whiten[old:new, :old] = -whiten @ overlap @ self._whiten[:old, :old]
        self._whiten[old:new, old:new] = whiten
        self._variance -= np.einsum("ij,ij->j", rows, rows)
        self._seen += places

    def predict(self, values: Doubles) -> tuple[Doubles, Doubles, float]:
        """Mean and deviation over the pool, and the factor by which the belief understates it."""
        count = len(values)
        weights = self._whiten[:count, :count] @ (values - self._prior[self._seen])
        deviation = np.sqrt(np.maximum(self._variance, 1e-12))
        surprise = float(np.sqrt(weights @ weights / max(count, 1)))
        return self._prior + weights @ self._rows[:count], deviation, surprise


def fit_scales(features: Floats, values: Doubles, scales: Doubles, belief: Belief) -> Doubles:
    """A few steps towards the most likely weight for each feature, held near 1 by a prior."""
    gaps = np.square(features[:, :, None] - features[:, None, :], dtype=float)
    logs, count = np.log(scales), len(values)
    for _ in range(5):
        weights = np.exp(2 * logs)
        distance = np.sqrt(np.tensordot(weights, gaps, 1))
        decay = np.exp(-distance)
        covariance = (1 + distance) * decay + belief.offset + belief.noise**2 * np.eye(count)
        inverse = np.linalg.inv(covariance)
        pull = inverse @ values
        slope = (np.outer(pull, pull) * count / (values @ pull + 1e-12) - inverse) * decay
        gradient = -0.5 * weights * np.tensordot(gaps, slope, 2) - 2 * logs
        logs += np.clip(0.1 * gradient, -0.25, 0.25)
    return np.exp(logs)
