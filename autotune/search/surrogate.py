"""A Gaussian process over a fixed pool of candidates, updated one observation at a time."""

import numpy as np
from numpy.typing import NDArray

from autotune.model import Floats, similarity

Doubles = NDArray[np.float64]


class Surrogate:
    """The value is `prior`, scaled and shifted by unknown amounts, plus a smooth remainder."""

    def __init__(self, features: Floats, prior: Floats, noise: float, capacity: int) -> None:
        self._features, self._noise = features, noise
        self.prior = prior.astype(float)
        self._variance = _OFFSET + _SLOPE * self.prior**2 + _SIGNAL
        # Each observation's covariance with the pool, and the observations, both whitened.
        self._rows = np.empty((capacity, len(prior)))
        self._whiten = np.zeros((capacity, capacity))
        self.seen: list[int] = []

    def add(self, place: int) -> None:
        """The values come later, since all of them change when a new best is found."""
        count = len(self.seen)
        shape = similarity(self._features[:, [place]], self._features)[0]
        row = _OFFSET + _SLOPE * self.prior[place] * self.prior + _SIGNAL * shape
        overlap = self._rows[:count, place]
        scale = np.sqrt(max(self._variance[place], 0) + self._noise**2)
        self._rows[count] = (row - overlap @ self._rows[:count]) / scale
        self._whiten[count, :count] = -(overlap @ self._whiten[:count, :count]) / scale
        self._whiten[count, count] = 1 / scale
        self._variance -= self._rows[count] ** 2
        self.seen.append(place)

    def predict(self, values: Doubles) -> tuple[Doubles, Doubles]:
        """Mean and deviation over the pool, given the values of the first observations."""
        count = len(values)
        weights = self._whiten[:count, :count] @ (values - self.prior[self.seen[:count]])
        return self.prior + weights @ self._rows[:count], np.sqrt(np.maximum(self._variance, 1e-12))


_OFFSET, _SLOPE, _SIGNAL = 1.0, 0.25, 0.1
