"""An Optuna sampler that draws only legal candidates, and none of them twice."""

from typing import Any

import numpy as np
import optuna
from numpy.typing import NDArray
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from autotune.search.builds import Builds
from autotune.search.encoding import Encoding
from autotune.search.planner import BasePlanner, Planner
from autotune.search.prior import Floats, Hardware
from autotune.search.schedule import Schedule
from autotune.search.trials import Reader
from autotune.search.variant_planner import VariantPlanner
from autotune.sizes import Size
from autotune.space.space import Space


class WorkGroupSampler(optuna.samplers.BaseSampler):
    """Draws what its planner proposes, and teaches the planner from the study."""

    def __init__(
        self, space: Space, global_size: Size, hardware: Hardware, seed: int, builds: Builds
    ) -> None:
        self._space, self.encoding = space, Encoding(space)
        planner = VariantPlanner if space.parameters else Planner
        self._planner: BasePlanner = planner(space, global_size, hardware, seed)
        self._builds: Builds | None = builds
        self._schedule: Schedule | None = Schedule(self._planner, builds)
        self._loose_ends: list[int] = []  # to be drawn before anything else that needs a build
        self._reader = Reader()

    @property
    def untried(self) -> NDArray[np.bool_]:
        """By index: neither measured nor ruled out by a build."""
        return self._planner.open

    @property
    def prior(self) -> Floats:
        """The expected log time of each of the space's sizes."""
        return self._planner.prior

    @property
    def has_timings(self) -> bool:
        return bool(self._planner.times)

    @property
    def fastest(self) -> int | None:
        times = self._planner.times
        return min(times, key=times.__getitem__, default=None)

    def may_stop(self, out_of_patience: bool) -> bool:
        """Once patience has run out, the planner's loose ends are tried until it has none."""
        if self.untried[self._loose_ends].any() or not (self._loose_ends or out_of_patience):
            return False
        self._loose_ends = self._planner.loose_ends()
        return not self._loose_ends

    def let_go_of_device(self) -> None:
        """The study outlives the run, and must not keep the problem's data alive."""
        self._builds = self._schedule = None

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return self.encoding.distributions

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: Any
    ) -> dict[str, Any]:
        self.learn(study)
        return self.encoding.of(self._space[self.launchable(self._draw(study, trial))])

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: Any
    ) -> Any:
        raise KeyError(f"{param_name} is not a parameter of this search")

    def learn(self, study: optuna.Study) -> None:
        """Tell the planner of the study's new measurements, whoever measured them."""
        for measured in self._reader.news(study):
            index = self._space.index(measured.candidate)
            if index is not None and (self._planner.open[index] or not measured.right):
                self._planner.tell(index, measured.median_us if measured.right else None)

    def taken(self) -> set[int]:
        """The candidates that other processes were measuring, as of the last `learn`."""
        complete = len(self.encoding.distributions)
        running = (t.params for t in self._reader.pending if t.state == TrialState.RUNNING)
        candidates = (self.encoding.candidate(p) for p in running if len(p) == complete)
        return {index for index in map(self._space.index, candidates) if index is not None}

    def launchable(self, index: int) -> int:
        """Build the candidate's variant. If its limits rule the size out, name one that they allow.

        A build that fails rules out all its sizes, and so costs one candidate.
        """
        space, planner = self._space, self._planner
        variant = int(space.variants_at(index))
        if not (self._builds and self._builds.one_per_variant) or variant in planner.built:
            return index
        planner.built.add(variant)
        self._builds.make([index])
        own = space.span(variant)
        planner.open[own] &= ~self._builds.ruled_out(index, own)
        left = own.start + np.flatnonzero(planner.open[own])
        if not len(left):
            planner.open[index] = True
        if planner.open[index]:
            return index
        return int(left[planner.prior[space.rows_at(left)].argmin()])

    def _draw(self, study: optuna.Study, trial: FrozenTrial) -> int:
        if not self._schedule:
            return self._planner.propose(1, self.taken())[0]
        return self._schedule.draw(self._loose_ends, self.taken())
