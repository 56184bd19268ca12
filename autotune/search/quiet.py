"""Optuna would log every trial, and every error of ours with its traceback."""

import contextlib
import threading
import warnings
from collections.abc import Iterator

import optuna

_inside = threading.local()


def _unless_ours(_: object) -> bool:
    return not getattr(_inside, "depth", 0)


# Filters rather than a log level, which would also silence the caller's own studies.
for _name in ("study.study", "study._optimize", "storages._in_memory", "storages._rdb.storage"):
    optuna.logging.get_logger(f"optuna.{_name}").addFilter(_unless_ours)
warnings.filterwarnings(
    "ignore",
    ".*(heartbeat|fail_stale_trials).* is (an )?experimental",
    optuna.exceptions.ExperimentalWarning,
)


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    _inside.depth = getattr(_inside, "depth", 0) + 1
    try:
        yield
    finally:
        _inside.depth -= 1
