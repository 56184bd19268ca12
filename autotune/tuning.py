"""problem -> space -> search <-> measure -> result -> cache"""

import contextlib
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from autotune.cache import store
from autotune.cache.identity import code_of, devices_of
from autotune.candidate import Candidate
from autotune.code import Source
from autotune.errors import ProblemError, StorageError
from autotune.measure.builders import Builders
from autotune.measure.capacity import require_memory
from autotune.measure.session import Session
from autotune.measure.supervisor import lease
from autotune.opencl.devices import DeviceChoice
from autotune.problem import Problem
from autotune.result import Result
from autotune.settings import Progress, Settings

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
    for name, seconds in (("budget", budget), ("timeout", timeout)):
        if seconds is not None and not (isinstance(seconds, int | float) and seconds > 0):
            raise ProblemError(f"The {name} must be seconds above 0, but got {seconds!r}.")
    with open_session(problem, device) as session, Builders(session) as builders:
        from autotune.run import Run  # Optuna loads while the worker makes its context

        extra = [
            c if isinstance(c, Candidate) else Candidate(problem.local_size(c, "size"))
            for c in also
        ]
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
        with Run(session, builders, settings) as run:
            findings = run.finish()
            result, entry = findings.result(), findings.entry()
            if session.code.reread() != session.code:
                raise ProblemError("A header changed during tuning. Tune again.")
            try:
                run.publish(result, entry)
                if cache:
                    store.add(
                        store.DeviceCache(session.device.name, session.device.platform, [entry])
                    )
            except StorageError as error:
                error.result = result
                raise
            run.journal.discard()
    return result


@contextlib.contextmanager
def open_session(problem: Problem, device: DeviceChoice) -> Iterator[Session]:
    if not isinstance(problem, Problem):
        raise ProblemError(f"Expected an autotune.Problem, but got {type(problem).__name__}.")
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
