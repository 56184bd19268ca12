"""Which candidate to measure next: what all planners share, and the one for local sizes alone.

An index names a candidate of the space, a row names a local size, and a place is a position in the
pool: the candidates that are weighed at each step.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection

import numpy as np

from autotune.search.constants import MODEL, SIZE_SEARCH
from autotune.search.prior import Hardware, describe, soften
from autotune.search.surrogate import Doubles, Surrogate
from autotune.sizes import Size
from autotune.space.space import Indexes, Space


class BasePlanner(ABC):
    """Keeps the results, and proposes the candidates that a subclass's model rates highest."""

    _pool: Indexes  # ascending; chosen by the subclass

    def __init__(self, space: Space, global_size: Size, hardware: Hardware, seed: int) -> None:
        self.space = space
        self.open = np.ones(len(space), bool)
        self.times: dict[int, float] = {}  # of the candidates that are right
        self.built: set[int] = set()  # variants
        self.build_cost = 1.0  # of a candidate on a new build, in candidates on an old one
        self._random = np.random.default_rng(abs(seed))
        self._features, self.prior = describe(space.sizes, global_size, hardware)  # by row
        self._irregular = np.any(space.sizes & (space.sizes - 1), axis=1)  # not all powers of two

    def tell(self, index: int, time_us: float | None) -> None:
        """Record a candidate's time, or None if it failed."""
        known = index in self.times
        self.open[index] = False
        if time_us is not None:
            self.times[index] = time_us
        else:
            self.times.pop(index, None)
        if not known:
            self._learn(index, time_us)

    def propose(self, count: int = 1, taken: Collection[int] = ()) -> list[int]:
        """The most promising candidate, then others that are unlike it. None that is `taken`."""
        if best := self.promising(count, taken):
            return best
        rest = np.flatnonzero(self.open)[: len(taken) + 1].tolist()
        free = [index for index in rest if index not in taken]
        return (free or rest or [0])[:1]

    def promising(
        self,
        count: int,
        taken: Collection[int],
        only_variants: Collection[int] | None = None,
        without_variants: Collection[int] = (),
    ) -> list[int]:
        """The same from the pool alone, which may have none."""
        pool = self._current_pool()
        available = self.open[pool]
        if taken:
            available &= ~np.isin(pool, list(taken))
        if only_variants is not None:
            available &= np.isin(self.space.variants_at(pool), list(only_variants))
        if without_variants:
            available &= ~np.isin(self.space.variants_at(pool), list(without_variants))
        if not available.any():
            return []
        acquisition = np.where(available, self._acquisition(), -np.inf)
        places = [int(acquisition.argmax())]
        while len(places) < count:
            acquisition = acquisition - self._batch_penalty(places[-1])
            acquisition[places[-1]] = -np.inf
            if not np.isfinite(acquisition.max()):
                break
            places.append(int(acquisition.argmax()))
        return [int(pool[place]) for place in places]

    def loose_ends(self) -> list[int]:
        """Candidates to try before the search may stop, whatever the model thinks of them."""
        return []

    @abstractmethod
    def _learn(self, index: int, time_us: float | None) -> None:
        """Give the model a new result."""

    @abstractmethod
    def _acquisition(self) -> Doubles:
        """For each place, how much it is worth measuring."""

    @abstractmethod
    def _batch_penalty(self, place: int) -> Doubles:
        """What each place loses in acquisition once this one is in the batch."""

    def _current_pool(self) -> Indexes:
        return self._pool

    def _place(self, index: int) -> int | None:
        place = int(self._pool.searchsorted(index))
        return place if place < len(self._pool) and self._pool[place] == index else None


class Planner(BasePlanner):
    """For local sizes alone: proposes the one with the lowest confidence bound on its log time."""

    def __init__(self, space: Space, global_size: Size, hardware: Hardware, seed: int) -> None:
        super().__init__(space, global_size, hardware, seed)
        self._exploration = hardware.fitted.exploration
        self._pool = self._choose_pool()
        rows = self.space.rows_at(self._pool)
        prior = soften(self.prior[rows] - self.prior[rows].min())
        self._surrogate = Surrogate(self._features[:, rows], prior, hardware.fitted.covariance)
        self._log_times: list[float] = []
        self._lower_bound: Doubles | None = None  # kept until the next observation
        # Sizes fail in kinds: all but powers of two, all that are padded, all above some size.
        padded = (np.array(global_size) % space.sizes[rows]).any(axis=1)
        self._kinds = self._irregular[rows] + 2 * padded
        self._failure_penalty = np.zeros(len(rows))

    def _learn(self, index: int, time_us: float | None) -> None:
        if (place := self._place(index)) is None:
            return
        same_kind = self._kinds == self._kinds[place]
        if time_us is None:
            correlation = self._surrogate.correlation([place])[0]
            self._failure_penalty += SIZE_SEARCH.failure_penalty * same_kind * (1 + correlation)
            return
        self._failure_penalty[same_kind] *= SIZE_SEARCH.failure_decay
        if len(self._log_times) < MODEL.most_observations:
            self._surrogate.observe([place])
            self._log_times.append(np.log(time_us))
            self._lower_bound = None

    def _acquisition(self) -> Doubles:
        if self._lower_bound is None:
            slowdowns = np.array(self._log_times) - min(self._log_times, default=0)
            mean, deviation, _ = self._surrogate.posterior(soften(slowdowns))
            # Before any observation, the deviation is greatest where the prior is worst.
            exploration = self._exploration if self._log_times else 0
            self._lower_bound = mean - exploration * deviation
        return -self._lower_bound - self._failure_penalty

    def _batch_penalty(self, place: int) -> Doubles:
        return np.asarray(SIZE_SEARCH.batch_penalty * self._surrogate.correlation([place])[0] ** 2)

    def _choose_pool(self) -> Indexes:
        """Of a large space, as with padding on a CPU: half by the prior, and half at random."""
        pool = self.prior[self.space.rows_at()].argsort(kind="stable")
        if len(pool) > SIZE_SEARCH.pool_candidates:
            half = SIZE_SEARCH.pool_candidates // 2
            drawn = self._random.choice(pool[half:], half, replace=False)
            pool = np.concatenate([pool[:half], drawn])
        return np.sort(pool)
