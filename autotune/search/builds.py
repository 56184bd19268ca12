"""Building variants before their candidates are drawn, as only a build knows its own limits."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from autotune.measure.measurer import Measurer
from autotune.search.stopping import Stopping
from autotune.space.space import Space


class Builds:
    def __init__(self, space: Space, measurer: Measurer, stopping: Stopping) -> None:
        self._space, self._measurer, self._stopping = space, measurer, stopping
        self.one_per_variant = bool(space.parameters) and measurer.shares_builds

    @property
    def side_by_side(self) -> int:
        return self._measurer.builders

    @property
    def in_background(self) -> bool:
        return self._measurer.builds_in_background

    @property
    def fillers_pay(self) -> bool:
        return self._stopping.fillers_pay

    @property
    def cost(self) -> float:
        """Of a trial on a new build, in trials on an old one."""
        return self._stopping.build_cost if self._measurer.shares_builds else 1

    def make(self, indexes: Sequence[int]) -> bool:
        """Build for all these candidates, unless the first needs none. False if it does not."""
        measurer, candidates = self._measurer, [self._space[index] for index in indexes]
        if measurer.is_built(candidates[0]):
            return False
        began = measurer.clock_s()
        if len(candidates) > 1:
            self.start(indexes)
        measurer.build(candidates)
        self._stopping.note_builds(measurer.clock_s() - began, len(candidates))
        return True

    def start(self, indexes: Sequence[int]) -> None:
        self._measurer.start_builds([self._space[index] for index in indexes])

    def is_under_way(self, index: int) -> bool:
        return self._measurer.is_building(self._space[index])

    def ruled_out(self, index: int, among: slice) -> NDArray[np.bool_]:
        """Which of its variant's candidates cannot run on the build for this one."""
        return self._measurer.ruled_out(self._space[index], self._space.sizes_at(among))
