"""problem -> space -> search <-> measure -> result -> cache"""

import contextlib
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from autotune.cache import store
from autotune.errors import Disagreement, ProblemError, StorageError
from autotune.kernel.code import Source
from autotune.measure.builders import Builders
from autotune.opencl.capacity import require_memory
from autotune.opencl.devices import DeviceChoice
from autotune.opencl.origin import code_of, devices_of
from autotune.problem import Problem
from autotune.tuning.evidence import make_entry
from autotune.tuning.result import Result, make_result
from autotune.tuning.settings import Progress, Settings
from autotune.worker.client import lease
from autotune.worker.session import Session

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
    cache: bool = True,
    progress: Progress | None = None,
) -> Result:
    """Find the fastest candidate whose output is right, and store it. See docs/tuning.md."""
    if not isinstance(problem, Problem):
        raise ProblemError(f"Expected an autotune.Problem, but got {type(problem).__name__}.")
    extra = problem.candidates(also, "also")
    settings = Settings(
        budget,
        timeout,
        exhaustive,
        seed or 0,
        cold,
        beyond_kernel_limit,
        sampler,
        extra,
        storage,
        progress,
    )
    result = None
    try:
        with open_session(problem, device) as session, Builders(session) as builders:
            from autotune.tuning.run import Run  # Optuna loads while the worker makes its context

            file = store.DeviceCache(session.device.name, session.device.platform)
            with Run(session, builders, settings) as run:
                findings = run.finish()
                if session.code.reread() != session.code:
                    raise ProblemError("A header changed during tuning. Tune again.")
                result, entry = make_result(findings), make_entry(findings)
                try:
                    if cache:
                        store.add(file._replace(entries=[entry]))
                finally:
                    run.publish(result, entry)
                run.journal.discard()
    except StorageError as error:
        error.result = result
        raise
    except Disagreement as error:
        if cache:
            with contextlib.suppress(StorageError):  # the disagreement is the news
                store.distrust(file, session.code, problem.global_size, error.sizes)
        raise
    return result


@contextlib.contextmanager
def open_session(problem: Problem, device: DeviceChoice) -> Iterator[Session]:
    with lease() as worker:
        code = code_of(problem.kernel)
        if code.reread() != code:
            raise ProblemError(
                f"A header of {code.name} changed since it was built. Build it again."
            )
        if device is None and not isinstance(problem.kernel, Source):
            device = devices_of(problem.kernel)[0]
        info = worker.open(device)
        if not callable(problem.args):
            sizes = {id(arg): getattr(arg, "nbytes", 0) for arg in problem.args}
            require_memory(list(sizes.values()), info)
        try:
            yield Session(worker, info, problem, code)
        finally:
            worker.reset()
