"""An Optuna sampler that draws only legal candidates, and none of them twice."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import optuna
from numpy.typing import NDArray
from optuna.distributions import BaseDistribution, IntDistribution

from autotune.candidate import Candidate
from autotune.space.space import Space


class Coordinates:
    """Candidates as Optuna parameters: per axis and per macro, the position of its value."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._sides = [np.unique(column) for column in space.sizes.T]
        names = [*"xyz"[: len(self._sides)], *(f"-D{name}" for name in space.parameters)]
        counts = map(len, [*self._sides, *space.parameters.values()])
        self.distributions: dict[str, BaseDistribution] = {
            name: IntDistribution(0, count - 1) for name, count in zip(names, counts, strict=True)
        }

    def params(self, index: int) -> dict[str, int]:
        return dict(zip(self.distributions, map(int, self._positions(index)), strict=True))

    def index(self, params: Mapping[str, int]) -> int | None:
        positions = [params[name] for name in self.distributions]
        size = tuple(int(sides[at]) for sides, at in zip(self._sides, positions, strict=False))
        chosen = zip(self._space.parameters.items(), positions[len(size) :], strict=True)
        return self._space.index(
            Candidate(size, {name: values[at] for (name, values), at in chosen})
        )

    def nearest(self, params: Mapping[str, int], among: NDArray[np.bool_]) -> int:
        """A stock sampler knows nothing of limits and repeats itself, so its draw is moved."""
        distance = np.zeros(len(among), np.float32)
        for name, column in zip(self.distributions, self._table, strict=True):
            distance += np.abs(column - params[name]) / (column.max() + 1)
        return int(np.where(among, distance, np.inf).argmin())

    @cached_property
    def _table(self) -> list[Any]:
        return [column.astype(np.int32) for column in self._positions(slice(None))]

    def _positions(self, where: Any) -> list[Any]:
        sizes = self._space.sizes_at(where).T
        sides = [all_sides.searchsorted(s) for all_sides, s in zip(self._sides, sizes, strict=True)]
        return [*sides, *self._space.choices_at(where)]


class WorkGroupSampler(optuna.samplers.BaseSampler):
    def __init__(self, coordinates: Coordinates, propose: Callable[[], int]) -> None:
        self._coordinates, self._propose = coordinates, propose

    def infer_relative_search_space(self, study: Any, trial: Any) -> dict[str, BaseDistribution]:
        return self._coordinates.distributions

    def sample_relative(self, study: Any, trial: Any, search_space: Any) -> dict[str, Any]:
        return self._coordinates.params(self._propose())

    def sample_independent(
        self, study: Any, trial: Any, param_name: str, param_distribution: Any
    ) -> Any:
        raise KeyError(f"{param_name} is not a coordinate of this space")
