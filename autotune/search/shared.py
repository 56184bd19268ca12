"""One search shared by several workers, through Optuna's database storage."""

import contextlib
import random
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

import optuna
import sqlalchemy
from optuna.trial import FrozenTrial, TrialState

from autotune.candidate import Trial
from autotune.errors import StorageError
from autotune.search.journal import Journal
from autotune.search.quiet import quiet
from autotune.search.trials import MEASURED

_HEARTBEAT_S, _GRACE_S = 1, 8
_GIVE_UP_S = 600  # on a trial that neither ends nor is declared dead
_PREFIX = "autotune-"
_PUBLISHED, _CLAIMED = "outcome", "claimed"  # user attributes of a study and of a trial
_ASIDE = "measured: "  # begins the attributes for launches that are no candidates of the study
_FAILURES = (sqlalchemy.exc.SQLAlchemyError, optuna.exceptions.OptunaError)


@contextlib.contextmanager
def connect(url: str) -> Iterator[optuna.storages.RDBStorage]:
    """Database errors inside the block come out as ours, without the password."""
    try:
        parsed = sqlalchemy.make_url(url)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        parsed = None
    # An unescaped @ in a password would make part of it the host, which errors then show.
    if parsed is None or "@" in (parsed.host or "") + (parsed.database or ""):
        raise StorageError(
            "The storage URL must look like postgresql://user:password@host/database, "
            "with any @ in the password written as %40."
        )
    if parsed.drivername in ("postgres", "postgresql"):
        parsed = parsed.set(drivername="postgresql+psycopg")
    if parsed.drivername.startswith("postgresql") and "connect_timeout" not in parsed.query:
        parsed = parsed.update_query_dict({"connect_timeout": "10"})
    storage = None
    try:
        yield (storage := _open(parsed.render_as_string(hide_password=False)))
    except (*_FAILURES, ImportError) as error:
        if isinstance(error, ImportError):
            raise StorageError(
                "The database's driver is missing. For PostgreSQL, install the extra `postgres`."
            ) from None
        cause = error.__cause__ or error
        reason = str(getattr(cause, "orig", cause)).strip().partition("\n")[0]
        secrets = [parsed.password, *re.findall(r"password=([^&]+)", url)]
        for secret in filter(None, secrets):
            reason = reason.replace(secret, "***").replace(unquote(secret), "***")
        raise StorageError(f"The storage failed: {reason}. Check the URL and the server.") from None
    finally:
        if storage:
            storage.remove_session()
            storage.engine.dispose()


def _open(url: str, attempts: int = 5) -> optuna.storages.RDBStorage:
    try:
        with quiet():
            return optuna.storages.RDBStorage(
                url, heartbeat_interval=_HEARTBEAT_S, grace_period=_GRACE_S
            )
    except (*_FAILURES, AssertionError, RuntimeError) as error:
        # Workers that start together race to create the tables.
        if attempts == 1 or "connection" in str(error).lower():
            raise
    time.sleep(0.2 + random.random())
    return _open(url, attempts - 1)


def published(storage: optuna.storages.RDBStorage) -> Iterator[tuple[str, Any]]:
    """Each of our studies by name, with what its last worker published, or None."""
    for study in storage.get_all_studies():
        if study.study_name.startswith(_PREFIX):
            yield study.study_name, study.user_attrs.get(_PUBLISHED)


class SharedJournal(Journal):
    """The study's name is a digest of device model, driver, kernel and inputs."""

    is_shared = True

    def __init__(self, storage: optuna.storages.RDBStorage, name: str) -> None:
        self._storage, self._name = storage, _PREFIX + name

    def open_study(
        self, sampler: optuna.samplers.BaseSampler, pruner: optuna.pruners.BasePruner
    ) -> optuna.Study:
        self._study = optuna.create_study(
            storage=self._storage,
            study_name=self._name,
            sampler=sampler,
            pruner=pruner,
            load_if_exists=True,
        )
        return self._study

    def earlier(self) -> Iterator[Trial]:
        attributes = self._study.user_attrs
        return (Trial.from_json(attributes[name]) for name in attributes if name.startswith(_ASIDE))

    def record(self, measured: Trial, in_study: bool) -> None:
        if not in_study:
            self._study.set_user_attr(f"{_ASIDE}{measured.candidate}", measured.to_json())

    def claim(self, trial: optuna.Trial) -> bool:
        """Of two that claim at once, at least one sees the other."""
        trial.set_user_attr(_CLAIMED, True)
        params = trial.params
        return not any(
            other.number != trial.number
            and other.params == params
            and (other.state == TrialState.RUNNING or MEASURED in other.user_attrs)
            for other in self._study.get_trials(deepcopy=False)
        )

    def wait(self) -> list[Mapping[str, Any]]:
        deadline = time.monotonic() + _GIVE_UP_S
        while running := self._claims(TrialState.RUNNING):
            with quiet():
                optuna.storages.fail_stale_trials(self._study)
            if time.monotonic() > deadline:
                for trial in running:
                    self._study.tell(trial.number, state=TrialState.FAIL, skip_if_finished=True)
            time.sleep(0.1)
        return [trial.params for trial in self._claims(TrialState.FAIL)]

    def publish(self, run: Mapping[str, Any], complete: bool) -> None:
        if complete or _PUBLISHED not in self._study.user_attrs:
            self._study.set_user_attr(_PUBLISHED, run)

    def _claims(self, state: TrialState) -> list[FrozenTrial]:
        """The trials in this state that were given a candidate and have no measurement."""
        trials = self._study.get_trials(deepcopy=False, states=[state])
        return [t for t in trials if _CLAIMED in t.user_attrs and MEASURED not in t.user_attrs]
