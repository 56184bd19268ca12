"""An Optuna sampler that draws only legal candidates, and none of them twice."""

from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from autotune.search.builds import Builds
from autotune.search.parameters import Parameters
from autotune.search.planner import BasePlanner, Planner
from autotune.search.prior import Hardware
from autotune.search.results import Reader
from autotune.search.variant_planner import VariantPlanner
from autotune.sizes import Size
from autotune.space.space import Space


class WorkGroupSampler(optuna.samplers.BaseSampler):
    """Draws what its planner proposes, and teaches the planner from the study."""

    def __init__(
        self, space: Space, global_size: Size, hardware: Hardware, seed: int, builds: Builds
    ) -> None:
        self._space, self.parameters = space, Parameters(space)
        planner = VariantPlanner if space.parameters else Planner
        self.planner: BasePlanner = planner(space, global_size, hardware, seed)
        self.builds: Builds | None = builds  # None after the search, to let go of the device
        self.loose_ends: list[int] = []  # to be drawn before anything else that needs a build
        self._built_ahead: list[int] = []
        self._reader = Reader()

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return self.parameters.distributions

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: Any
    ) -> dict[str, Any]:
        self.learn(study)
        return self.parameters.of(self._space[self.launchable(self._draw(study, trial))])

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: Any
    ) -> Any:
        raise KeyError(f"{param_name} is not a parameter of this search")

    def learn(self, study: optuna.Study) -> None:
        """Tell the planner of the study's new results, whoever measured them."""
        for result in self._reader.news(study):
            index = self._space.index(result.candidate)
            if index is not None and (self.planner.open[index] or not result.right):
                self.planner.tell(index, result.median_us if result.right else None)

    def taken(self) -> set[int]:
        """The candidates that other processes were measuring, as of the last `learn`."""
        complete = len(self.parameters.distributions)
        running = (t.params for t in self._reader.pending if t.state == TrialState.RUNNING)
        candidates = (self.parameters.candidate(p) for p in running if len(p) == complete)
        return {index for index in map(self._space.index, candidates) if index is not None}

    def launchable(self, index: int) -> int:
        """Build the candidate's variant. If its limits rule the size out, name one that they allow.

        A build that fails rules out all its sizes, and so costs one candidate.
        """
        space, planner = self._space, self.planner
        variant = int(space.variants_at(index))
        if not (self.builds and self.builds.one_per_variant) or variant in planner.built:
            return index
        planner.built.add(variant)
        self.builds.make([index])
        own = space.span(variant)
        planner.open[own] &= ~self.builds.ruled_out(index, own)
        left = own.start + np.flatnonzero(planner.open[own])
        if not len(left):
            planner.open[index] = True
        if planner.open[index]:
            return index
        return int(left[planner.prior[space.rows_at(left)].argmin()])

    def _draw(self, study: optuna.Study, trial: FrozenTrial) -> int:
        planner, builds, taken = self.planner, self.builds, self.taken()

        def untried(indexes: list[int]) -> list[int]:
            return [index for index in indexes if planner.open[index] and index not in taken]

        if ready := untried(self._built_ahead):
            return ready[0]
        count, planner.build_cost = (builds.side_by_side, builds.cost) if builds else (1, 1)
        batch = untried(self.loose_ends)[:count] or planner.propose(count, taken)
        if builds and len(batch) > 1 and builds.make(batch):
            self._built_ahead = batch
        return batch[0]
