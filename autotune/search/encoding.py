"""Candidates as Optuna parameters: `x`, `y` and `z` hold the sides, and `-DNAME` a macro."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import optuna
from numpy.typing import NDArray
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from autotune.candidate import Candidate
from autotune.space.space import Space


class Encoding:
    def __init__(self, space: Space) -> None:
        self._space = space
        self._sides = {
            axis: IntDistribution(int(sides.min()), int(sides.max()), log=True)
            for axis, sides in zip("xyz", space.sizes.T, strict=False)
        }
        self._macros = {
            f"-D{name}": CategoricalDistribution(values)
            for name, values in space.parameters.items()
        }
        self.distributions: dict[str, BaseDistribution] = {**self._sides, **self._macros}

    def of(self, candidate: Candidate) -> dict[str, Any]:
        values = [*candidate.local_size, *candidate.parameters.values()]
        return dict(zip(self.distributions, values, strict=True))

    def candidate(self, params: Mapping[str, Any]) -> Candidate:
        macros = {name: params[f"-D{name}"] for name in self._space.parameters}
        return Candidate(tuple(params[axis] for axis in self._sides), macros)

    def suggest(self, trial: optuna.Trial) -> Candidate:
        params: dict[str, Any] = {}
        for axis, sides in self._sides.items():
            params[axis] = trial.suggest_int(axis, sides.low, sides.high, log=True)
        for name, values in self._macros.items():
            params[name] = trial.suggest_categorical(name, values.choices)
        return self.candidate(params)

    def nearest(self, params: Mapping[str, Any], among: NDArray[np.bool_]) -> int:
        """The index of the closest candidate, where every parameter's range counts the same."""
        point = [np.log2(params[axis]) for axis in self._sides]
        point += [values.to_internal_repr(params[name]) for name, values in self._macros.items()]
        distance = np.zeros(len(among), np.float32)
        for column, place in zip(self._columns, point, strict=True):
            distance += np.abs(column - place) / (column.max() + 1)
        return int(np.where(among, distance, np.inf).argmin())

    @cached_property
    def _columns(self) -> list[NDArray[np.float32]]:
        columns = [*np.log2(self._space.sizes_at().T), *self._space.choices_at(slice(None))]
        return [column.astype(np.float32) for column in columns]
