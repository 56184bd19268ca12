"""Letting one of Optuna's own samplers lead the search."""

import copy
from typing import Any

import optuna
from optuna.trial import FrozenTrial

from autotune.search.sampler import WorkGroupSampler


class StockSampler(WorkGroupSampler):
    """Those know nothing of limits and repeat themselves, so each of their draws is moved to the
    nearest candidate that is legal and untried. The trial then records that candidate.
    """

    def __init__(self, stock: optuna.samplers.BaseSampler, *args: Any) -> None:
        super().__init__(*args)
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
        for name, distribution in self.parameters.distributions.items():
            if distribution.single():
                value = self.parameters.of(self._space[0])[name]
            elif (value := joint.get(name)) is None:
                value = stock.sample_independent(study, draft, name, distribution)
            draft.params[name], draft.distributions[name] = value, distribution
        untried = self.planner.open.copy()
        untried[list(self.taken())] = False
        return self.parameters.nearest(draft.params, untried)
