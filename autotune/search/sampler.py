"""An Optuna sampler that draws only legal candidates, and none of them twice."""

from itertools import chain, filterfalse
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
        self._loose_ends: list[int] = []  # to be drawn before anything else that needs a build
        self._built_ahead: list[int] = []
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
        self._builds = None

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
        variant = self._variant(index)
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
        planner, builds, taken = self._planner, self._builds, self.taken()
        self._built_ahead, loose_ends = (
            [index for index in indexes if planner.open[index] and index not in taken]
            for indexes in (self._built_ahead, self._loose_ends)
        )
        if builds and builds.in_background:
            self._keep_busy(builds, loose_ends, taken)
            return self._draw_ready(builds, loose_ends, taken)
        if self._built_ahead:
            return self._built_ahead[0]
        count, planner.build_cost = (builds.side_by_side, builds.cost) if builds else (1, 1)
        batch = loose_ends[:count] or planner.propose(count, taken)
        if builds and len(batch) > 1 and builds.make(batch):
            self._built_ahead = batch
        return batch[0]

    def _keep_busy(self, builds: Builds, loose_ends: list[int], taken: set[int]) -> None:
        """Give each idle builder a loose end or, until there are any, a promising new variant."""
        planner, ahead = self._planner, self._built_ahead
        if (idle := builds.side_by_side - sum(map(builds.is_under_way, ahead))) <= 0:
            return
        if self._loose_ends:
            new = [i for i in loose_ends if i not in ahead and not self._is_built(i)][:idle]
        else:
            begun = planner.built.union(map(self._variant, ahead) if builds.one_per_variant else ())
            new = planner.best(idle, taken.union(ahead), without=begun)
        builds.start(new)
        ahead += new

    def _draw_ready(self, builds: Builds, loose_ends: list[int], taken: set[int]) -> int:
        """One that need not wait for a builder, if any is worth trying."""
        planner, ahead = self._planner, self._built_ahead
        finished = filterfalse(builds.is_under_way, ahead)
        for index in chain(finished, filter(self._is_built, loose_ends)):
            return index
        if not ahead:
            return planner.propose(1, taken)[0]
        if builds.old_ones_pay and (other := planner.best(1, taken, only=planner.built)):
            return other[0]
        builds.make(ahead)
        return next(filterfalse(builds.is_under_way, ahead), ahead[0])

    def _variant(self, index: int) -> int:
        return int(self._space.variants_at(index))

    def _is_built(self, index: int) -> bool:
        return self._variant(index) in self._planner.built
