"""Letting one of Optuna's own samplers lead the search."""

import copy
from typing import Any

import optuna
from optuna.trial import FrozenTrial

from autotune.errors import ProblemError
from autotune.search.builds import Builds
from autotune.search.prior import Hardware
from autotune.search.sampler import WorkGroupSampler
from autotune.sizes import Size
from autotune.space.space import Space


class StockSampler(WorkGroupSampler):
    """Those know nothing of limits and repeat themselves, so each of their draws is moved to the
    nearest candidate that is legal and untried. The trial then records that candidate.
    """

    def __init__(
        self,
        space: Space,
        global_size: Size,
        hardware: Hardware,
        seed: int,
        builds: Builds,
        stock: optuna.samplers.BaseSampler,
    ) -> None:
        super().__init__(space, global_size, hardware, seed, builds)
        self.stock = stock

    def before_trial(self, study: optuna.Study, trial: FrozenTrial) -> None:
        self.stock.before_trial(study, trial)

    def after_trial(self, study: optuna.Study, trial: FrozenTrial, state: Any, values: Any) -> None:
        self.stock.after_trial(study, trial, state, values)

    def _draw(self, study: optuna.Study, trial: FrozenTrial) -> int:
        # As the storage has it, with what `before_trial` noted.
        stock, trial = self.stock, study.get_trials(deepcopy=False)[trial.number]
        joint = stock.sample_relative(study, trial, stock.infer_relative_search_space(study, trial))
        draft = copy.deepcopy(trial)  # some samplers look at what is drawn so far
        for name, distribution in self.encoding.distributions.items():
            if distribution.single():
                value = self.encoding.of(self._space[0])[name]
            elif (value := joint.get(name)) is None:
                try:
                    value = stock.sample_independent(study, draft, name, distribution)
                    distribution.to_internal_repr(value)
                except ValueError as error:
                    raise ProblemError(
                        f"The sampler cannot draw {name}: {error} Give it the sides x, y and z "
                        "and the macros -DNAME as values, not as positions in a list."
                    ) from error
            draft.params[name], draft.distributions[name] = value, distribution
        untried = self.untried.copy()
        untried[list(self.taken())] = False
        return self.encoding.nearest(draft.params, untried)
