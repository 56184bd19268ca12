"""Our measurements inside Optuna's trials, where the sampler and the pruner learn of them."""

from collections.abc import Iterable, Mapping
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from autotune.candidate import Trial
from autotune.search.quiet import quiet

MEASURED = "measured"  # the user attribute that holds the status, the samples and any reason


def state_of(measured: Trial) -> TrialState:
    return {"ok": TrialState.COMPLETE, "pruned": TrialState.PRUNED}.get(
        measured.status, TrialState.FAIL
    )


def as_frozen(
    measured: Trial, params: Mapping[str, Any], distributions: Mapping[str, BaseDistribution]
) -> FrozenTrial:
    """A measurement that was measured outside the study, to add to it."""
    return optuna.create_trial(
        state=state_of(measured),
        value=measured.median_us if measured.right else None,
        params=dict(params),
        distributions=dict(distributions),
        user_attrs={MEASURED: measured.to_json()},
    )


def copy_of(
    trials: Iterable[FrozenTrial],
    sampler: optuna.samplers.BaseSampler | None = None,
    pruner: optuna.pruners.BasePruner | None = None,
) -> optuna.Study:
    """A study in memory that holds these trials."""
    with quiet():
        study = optuna.create_study(sampler=sampler, pruner=pruner)
    study.add_trials(trials)
    return study


class Reader:
    """Gives each measurement of a study once."""

    def __init__(self) -> None:
        self.pending: list[FrozenTrial] = []  # under way, here or in another process
        self._count = 0

    def news(self, study: optuna.Study) -> list[Trial]:
        trials = study.get_trials(deepcopy=False)
        unread = [trials[trial.number] for trial in self.pending] + trials[self._count :]
        self._count = len(trials)
        self.pending = [
            t for t in unread if MEASURED not in t.user_attrs and not t.state.is_finished()
        ]
        return [Trial.from_json(t.user_attrs[MEASURED]) for t in unread if MEASURED in t.user_attrs]
