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

_HEARTBEAT_S, _GRACE_S = 1, 8
_GIVE_UP_S = 600  # on a trial that neither ends nor is declared dead
_PREFIX = "autotune-"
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


def outcomes(storage: optuna.storages.RDBStorage) -> Iterator[tuple[str, Any]]:
    """Each of our studies by name, with what its last worker published, or None."""
    for study in storage.get_all_studies():
        if study.study_name.startswith(_PREFIX):
            yield study.study_name, study.user_attrs.get("outcome")


class SharedJournal(Journal):
    """The study's name is a digest of device model, driver, kernel and inputs."""

    def __init__(self, storage: optuna.storages.RDBStorage, name: str) -> None:
        super().__init__(None)
        self._storage, self._name = storage, _PREFIX + name
        self._seen: set[int] = set()  # trial numbers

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

    def news(self) -> list[Trial]:
        fresh = [
            t for t in self._trials() if "result" in t.user_attrs and t.number not in self._seen
        ]
        self._seen.update(trial.number for trial in fresh)
        return [Trial.from_json(trial.user_attrs["result"]) for trial in fresh]

    def elsewhere(self) -> set[int]:
        return set(_claims(self._trials(), TrialState.RUNNING).values())

    def claim(self, trial: optuna.Trial, index: int) -> bool:
        """Of two that claim at once, at least one sees the other."""
        trial.set_user_attr("index", index)
        return not any(
            other.user_attrs.get("index") == index
            and other.number != trial.number
            and (other.state == TrialState.RUNNING or "result" in other.user_attrs)
            for other in self._trials()
        )

    def wait(self) -> set[int]:
        deadline = time.monotonic() + _GIVE_UP_S
        while running := _claims(self._trials(), TrialState.RUNNING):
            with quiet():
                optuna.storages.fail_stale_trials(self._study)
            if time.monotonic() > deadline:
                for number in running:
                    self._study.tell(number, state=TrialState.FAIL, skip_if_finished=True)
            time.sleep(0.1)
        return set(_claims(self._trials(), TrialState.FAIL).values())

    def record(self, result: Trial, trial: optuna.Trial | None = None) -> None:
        if trial:
            trial.set_user_attr("result", result.to_json())
            self._seen.add(trial.number)
        else:
            attributes = {"result": result.to_json()}
            self._study.add_trial(
                optuna.create_trial(state=TrialState.PRUNED, user_attrs=attributes)
            )

    def publish(self, outcome: Mapping[str, Any]) -> None:
        if outcome["entry"]["complete"] or "outcome" not in self._study.user_attrs:
            self._study.set_user_attr("outcome", outcome)

    def _trials(self) -> list[FrozenTrial]:
        return self._study.get_trials(deepcopy=False)


def _claims(trials: list[FrozenTrial], state: TrialState) -> dict[int, int]:
    return {
        t.number: t.user_attrs["index"]
        for t in trials
        if t.state == state and "index" in t.user_attrs
    }
