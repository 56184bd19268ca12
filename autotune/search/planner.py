"""Which candidate to measure next."""

import numpy as np

from autotune import model
from autotune.model import Hardware
from autotune.search.surrogate import Surrogate
from autotune.sizes import Size
from autotune.space import Indexes, Space

POOL = 5000
CAPACITY = 256


class Planner:
    def __init__(self, space: Space, global_size: Size, hardware: Hardware, seed: int) -> None:
        self.space = space
        self.open = np.ones(len(space), bool)
        self.times: dict[int, float] = {}
        self.features, self.prior = model.describe(space.sizes, global_size, hardware)
        rows = space.keys % len(space.sizes)
        self._pool = np.sort(np.argsort(self.prior[rows], kind="stable")[:POOL])
        self._gp = Surrogate(self.features[:, rows[self._pool]], self.prior[rows[self._pool]], 0.01, CAPACITY)
        self._values = []

    def tell(self, index: int, time_us: float | None) -> None:
        self.open[index] = False
        place = int(self._pool.searchsorted(index))
        if time_us is not None:
            self.times[index] = time_us
            if place < len(self._pool) and self._pool[place] == index and len(self._values) < CAPACITY:
                self._gp.add(place)
                self._values.append(np.log(time_us))

    def propose(self, count: int = 1) -> list[int]:
        values = np.array(self._values)
        mean, deviation = self._gp.predict(values - values.min() if len(values) else values)
        score = np.where(self.open[self._pool], mean - (deviation if len(values) else 0), np.inf)
        best = int(score.argmin())
        return [int(self._pool[best]) if np.isfinite(score[best]) else int(self.open.argmax())]
