"""`tune`, the way in from Python. `on_device.py` and then `run.py` do the work."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from autotune.cache import store
from autotune.errors import ProblemError
from autotune.measure.builders import Builders
from autotune.opencl.devices import DeviceChoice
from autotune.problem import Problem
from autotune.tuning.result import Result
from autotune.tuning.settings import Progress, Settings
from autotune.worker.session import open_session

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler


def tune(
    problem: Problem,
    *,
    device: DeviceChoice = None,
    budget: float | None = None,
    timeout: float | None = None,
    exhaustive: bool = False,
    seed: int | None = 0,
    cold: bool = False,
    beyond_kernel_limit: bool = False,
    sampler: "BaseSampler | None" = None,
    also: Iterable[Any] = (),
    storage: str | None = None,
    cache: bool | str | os.PathLike[str] = True,
    progress: Progress | None = None,
) -> Result:
    """Find the fastest candidate whose output is right, and store it for `best_local_size`.

    `device` is an index, part of a name or a pyopencl.Device. `budget` is seconds for the search
    and `timeout` for one launch; `exhaustive` tries every legal candidate, and `also` names more
    sizes to try. `cold` flushes the device's cache before each timed launch, and
    `beyond_kernel_limit` goes up to the device's group limit. `sampler` is any Optuna sampler,
    and `storage` the URL of a database through which several hosts share the search.
    `cache` is False to store nothing, or a folder to store in instead of the usual one.
    `progress` is called with each trial and the number of legal candidates.

    Raises CheckError if no size can be vouched for, and StorageError, with the result in its
    `result`, if the cache cannot be written.
    """
    if not isinstance(problem, Problem):
        raise ProblemError(f"Expected an autotune.Problem, but got {type(problem).__name__}.")
    settings = Settings(
        budget=budget,
        timeout=timeout,
        exhaustive=exhaustive,
        seed=seed or 0,
        cold=cold,
        beyond_kernel_limit=beyond_kernel_limit,
        sampler=sampler,
        also=problem.candidates(also, "also"),
        storage=storage,
        keep=partial(store.add, folder=None if cache is True else Path(cache)) if cache else None,
        progress=progress,
    )
    return tune_with(problem, device, settings)


def tune_with(problem: Problem, device: DeviceChoice, settings: Settings) -> Result:
    with open_session(problem, device, settings.timeout) as session, Builders(session) as builders:
        session.start_only_build()
        # Optuna and the rest load while the worker makes its context and builds.
        from autotune.tuning.on_device import run_on_device

        return run_on_device(session, builders, settings)
