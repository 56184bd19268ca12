"""Our results in Optuna's trials. The study is where the sampler and the pruner learn of them."""

from collections.abc import Mapping
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from autotune.candidate import Trial

RESULT = "result"  # the user attribute that holds the status, the samples and any reason


def state_of(result: Trial) -> TrialState:
    return {"ok": TrialState.COMPLETE, "pruned": TrialState.PRUNED}.get(
        result.status, TrialState.FAIL
    )


def as_frozen(
    result: Trial, params: Mapping[str, Any], distributions: Mapping[str, BaseDistribution]
) -> FrozenTrial:
    """A result that was measured outside the study, to add to it."""
    return optuna.create_trial(
        state=state_of(result),
        value=result.median_us if result.right else None,
        params=dict(params),
        distributions=dict(distributions),
        user_attrs={RESULT: result.to_json()},
    )


class Reader:
    """Gives each result of a study once."""

    def __init__(self) -> None:
        self.pending: list[FrozenTrial] = []  # under way, here or in another process
        self._count = 0

    def news(self, study: optuna.Study) -> list[Trial]:
        trials = study.get_trials(deepcopy=False)
        unread = [trials[trial.number] for trial in self.pending] + trials[self._count :]
        self._count = len(trials)
        self.pending = [
            t for t in unread if RESULT not in t.user_attrs and not t.state.is_finished()
        ]
        return [Trial.from_json(t.user_attrs[RESULT]) for t in unread if RESULT in t.user_attrs]
