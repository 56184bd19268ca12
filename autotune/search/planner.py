"""Which local size to measure next: the one with the lowest confidence bound on its time."""

from collections.abc import Collection

import numpy as np

from autotune.search import prior as model
from autotune.search.prior import Hardware
from autotune.search.surrogate import CAPACITY, Doubles, Surrogate
from autotune.sizes import Size
from autotune.space.space import Indexes, Space

_POOL = 2500  # the most candidates that are weighed at each step
_OPTIMISM = 1.6
_RISK = 0.08


class Planner:
    def __init__(self, space: Space, global_size: Size, hardware: Hardware, seed: int) -> None:
        self.space, self._hardware = space, hardware
        self.open = np.ones(len(space), bool)
        self.times: dict[int, float] = {}  # of the candidates that are right
        self.built: set[int] = set()  # variants
        self.build_cost = 1.0  # of a candidate on a new build, in candidates on an old one
        self._random = np.random.default_rng(abs(seed))
        self._features, self.prior = model.describe(space.sizes, global_size, hardware)  # by size
        self._odd = np.any(space.sizes & (space.sizes - 1), axis=1)
        self._kinds = self._odd + 2 * (np.array(global_size) % space.sizes).any(axis=1)
        self._start()

    def tell(self, index: int, time_us: float | None) -> None:
        """None for a candidate that failed."""
        known, self.open[index] = index in self.times, False
        if time_us is not None:
            self.times[index] = time_us
        else:
            self.times.pop(index, None)
        if not known:
            self._learn(index, time_us)

    def propose(self, count: int = 1, taken: Collection[int] = ()) -> list[int]:
        """The most promising candidate, then others that are unlike it. None that is `taken`."""
        available = self.open[self._pool]
        if taken:
            available &= ~np.isin(self._pool, list(taken))
        if not available.any():
            rest = np.flatnonzero(self.open)[: len(taken) + 1].tolist()
            return [next((index for index in rest if index not in taken), rest[0] if rest else 0)]
        merit = np.where(available, self._merit(), -np.inf)
        places = [int(merit.argmax())]
        while len(places) < count:
            merit = self._without(merit, places[-1])
            if not np.isfinite(merit.max()):
                break
            places.append(int(merit.argmax()))
        return [int(self._pool[place]) for place in places]

    def loose_ends(self) -> list[int]:
        """Candidates to try before the search may stop, whatever the model thinks of them."""
        return []

    def _start(self) -> None:
        pool = self.prior[self._rows(slice(None))].argsort(kind="stable")
        if len(pool) > _POOL:  # as with padding on a CPU
            rest = self._random.choice(pool[_POOL // 2 :], _POOL // 2, replace=False)
            pool = np.concatenate([pool[: _POOL // 2], rest])
        self._pool: Indexes = np.sort(pool)
        rows = self._rows(self._pool)
        prior = model.soften(self.prior[rows] - self.prior[rows].min())
        self._surrogate = Surrogate(self._features[:, rows], prior, self._hardware.belief)
        self._log_times: list[float] = []
        self._kind, self._risk = self._kinds[rows], np.zeros(len(rows))
        self._promise: Doubles | None = None

    def _learn(self, index: int, time_us: float | None) -> None:
        place = int(self._pool.searchsorted(index))
        if place == len(self._pool) or self._pool[place] != index:
            return
        # Sizes fail in kinds: all but powers of two, all that are padded, all above some size.
        alike = self._kind == self._kind[place]
        if time_us is None:
            self._risk += _RISK * alike * (1 + self._surrogate.likeness([place])[0])
            return
        self._risk *= 1 - 0.5 * alike
        if len(self._log_times) < CAPACITY:
            self._surrogate.add([place])
            self._log_times.append(np.log(time_us))
            self._promise = None

    def _merit(self) -> Doubles:
        if self._promise is None:
            values = np.array(self._log_times) - min(self._log_times, default=0)
            mean, deviation, _ = self._surrogate.predict(model.soften(values))
            self._promise = _OPTIMISM * deviation * bool(len(values)) - mean
        return self._promise - self._risk

    def _without(self, merit: Doubles, place: int) -> Doubles:
        merit = merit - 0.2 * self._surrogate.likeness([place])[0] ** 2
        merit[place] = -np.inf
        return np.asarray(merit)

    def _rows(self, indexes: Indexes | slice) -> Indexes:
        return self.space.keys[indexes] % len(self.space.sizes)
