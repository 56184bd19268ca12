"""For `autotune.tuned`: how to make a new launch, after tuning it if nothing like it is known."""

import os
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import pyopencl as cl

from autotune.cache import lookup, store
from autotune.cache.behaviour import comparison_of
from autotune.cache.changes import Change, ProgramLaunch
from autotune.cache.entry import arguments_digest
from autotune.cache.lookup import Folder
from autotune.candidate import Candidate, Trial
from autotune.capturing.python import hooks
from autotune.capturing.python.copying import HostCopy, is_over
from autotune.capturing.record import Record
from autotune.errors import ProblemError
from autotune.kernel.code import digest_of
from autotune.opencl.origin import code_of, notes_of
from autotune.problem import Problem
from autotune.sizes import Size, are_near
from autotune.space.split import Part, split
from autotune.worker.system import host_bytes

# The global and local size to launch with, and then the edges of a split launch
CallPlan = tuple[Size, Size | None, Sequence[Part]]

_FIELDS = ("reference", "observe", "rtol", "atol", "where", "local_sizes", "pad", "split")
_REPORT_FIELDS = ("bytes_moved", "task")
_COPY_WAIT_S = 1.0  # after which the launch goes ahead, and a later call tunes the copy
_LOCK_TIMEOUT_S = 120
_LEAST_LAUNCHES = 35  # that a run makes besides its search
_GRACE_S = 3.0  # for those, beyond the budget


class Call(NamedTuple):
    queue: Any
    global_size: Size
    local_size: Size | None
    offset: Size | None
    args: Sequence[Any]
    wait_for: list[cl.Event]


class Planned(NamedTuple):
    plan: CallPlan
    by_scalars: bool = False  # it holds only for this offset and these scalars
    lasts: bool = True  # until the cache changes


class _Attempts:
    """Of all kernel objects of one build. A failure, or flat data, leaves nothing in the cache."""

    def __init__(self) -> None:
        self.global_sizes: list[Size] = []
        self.warned = False

    def are_near(self, size: Size) -> bool:
        return any(are_near(own, size) for own in self.global_sizes)


class Planner:
    def __init__(
        self, kernel: cl.Kernel, budget: float, cache: Folder, fields: Mapping[str, Any]
    ) -> None:
        """Raises ProblemError for a budget or a field that cannot be used."""
        if unknown := sorted(fields.keys() - {*_FIELDS, *_REPORT_FIELDS}):
            raise ProblemError(
                f"`tuned` takes {', '.join(_FIELDS)}, but got {unknown[0]}. For a grid or macros, "
                "use `tune` and `best_launch`."
            )
        self._kernel, self._fields, self._budget = kernel, fields, _budget(budget)
        self._cache = None if cache is None else Path(cache).absolute()
        key = "attempts", kernel.function_name, self._cache
        self._attempts: _Attempts = notes_of(kernel).setdefault(key, _Attempts())
        self._pending: tuple[Record, HostCopy] | None = None

    def answer(self, launch: Call) -> Planned:
        """Raises only what pyopencl would for these arguments. May add to the launch's waits."""
        values = hooks.set_and_read_back(self._kernel, launch.args)
        as_written: CallPlan = launch.global_size, launch.local_size, ()
        try:
            record, request = self._describe(launch, values)
            if self._pending or self._should_tune(record, self._change(record, request)):
                self._tune(launch, values, record, request)
            change = self._change(record, request)
        except Exception as error:
            self._warn(error)
            return Planned(as_written)
        whole, size = request.launch_size(change.local_size), change.local_size
        plan: CallPlan = as_written if change.reason else (whole, None, ())
        if size and not change.reason:
            first, *edges = split(whole, size)
            plan = first.global_size, first.local_size, edges
        return Planned(plan, change.by_scalars, not self._pending)

    def _describe(self, launch: Call, values: Sequence[Any]) -> tuple[Record, ProgramLaunch]:
        whole, local, offset = launch[1:4]
        code_of(self._kernel)  # which raises if the source is unknown
        subject = lookup.subject_of(self._kernel, launch.queue.device)
        scalars = arguments_digest(whole, offset, list(map(hooks.scalar_of, values)))
        problem = Problem(self._kernel, whole, **{"split": False, **self._fields})

        def allows(size: Size) -> bool:
            listed = problem.local_sizes is None or size in problem.local_sizes
            return listed and problem.allows(Candidate(size))

        request = ProgramLaunch(
            whole,
            local,
            scalars,
            split=self._fields.get("split", True),
            pad=problem.pad if any(problem.pad) else (),
            comparison=comparison_of(problem),
            allows=allows if problem.limits_sizes else None,
        )
        return Record(subject.code.name, subject, whole, local, offset, scalars), request

    def _change(self, record: Record, request: ProgramLaunch) -> Change:
        assert record.subject
        return lookup.ask(record.subject, lambda answers: answers.change(request), self._cache)

    def _should_tune(self, record: Record, change: Change) -> bool:
        assert record.global_size and record.subject and record.subject.limits
        if change.tuned_near or not self._budget or self._attempts.are_near(record.global_size):
            return False
        return record.is_changeable and not record.subject.limits.required

    def _tune(
        self, launch: Call, values: Sequence[Any], record: Record, request: ProgramLaunch
    ) -> None:
        """Or else leave the copy pending, if work that was queued before it holds it up."""
        deadline = 0.0
        if not self._pending:
            copy = HostCopy()
            try:
                copy.begin(launch.queue, values, list(launch.wait_for), host_bytes() // 4)
            finally:
                launch.wait_for.extend(copy.events)
            self._attempts.global_sizes.append(launch.global_size)
            self._pending, deadline = (record, copy), time.monotonic() + _COPY_WAIT_S
        record, copy = self._pending
        if not copy.is_done_by(deadline) and not all(map(is_over, copy.events)):
            return
        self._pending = None
        if not copy.is_done_by(0):
            raise ProblemError("its arguments could not be copied")
        self._tune_once(replace(record, inputs=[copy.args]), request)

    def _tune_once(self, record: Record, request: ProgramLaunch) -> None:
        from filelock import FileLock  # a launch that is only looked up needs none of these

        from autotune.capturing.tuning import tune_record
        from autotune.tuning.settings import Settings

        assert record.subject and record.global_size
        folder = self._cache if self._cache and _can_write(self._cache) else store.cache_dir()
        settings = Settings(
            budget=self._budget,
            keep=partial(store.add, folder=folder),
            progress=partial(self._check_pace, []),
        )
        (locks := folder / "locks").mkdir(parents=True, exist_ok=True)
        with FileLock(locks / digest_of(record.subject.key), _LOCK_TIMEOUT_S):
            # Another process may have been at it meanwhile.
            request = request._replace(global_size=record.global_size, passed=None, pad=())
            if not self._change(record, request).tuned_near:
                tune_record(record, settings, **self._fields)

    def _check_pace(self, trials: list[Trial], trial: Trial, legal: int) -> None:
        """A search stops at its budget, but the checks and the finals need their launches."""
        needed_s = _LEAST_LAUNCHES * trial.median_us / 1e6 if trial.right else 0
        trials.append(trial)
        if len(trials) == 1 and needed_s > self._budget + _GRACE_S:
            raise ProblemError(
                f"a launch takes {trial.median_us / 1000:.0f} ms, too long for the budget. "
                f"Pass a budget of {needed_s:.0f} or more, or use `autotune run --tune`."
            )

    def _warn(self, error: Exception) -> None:
        if not self._attempts.warned:
            self._attempts.warned = True
            message = f"{self._kernel.function_name} runs untuned, as it was written: {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=5)


def _budget(given: float) -> float:
    setting = os.environ.get("AUTOTUNE_BUDGET", "").strip()
    try:
        budget = float(setting) if setting else given
    except ValueError:
        budget = -1
    if not (isinstance(budget, Real) and budget >= 0):
        name = "AUTOTUNE_BUDGET" if setting else "The budget"
        raise ProblemError(f"{name} must be seconds from 0 up, but got {setting or given!r}.")
    return float(budget)


def _can_write(folder: Path) -> bool:
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    return nearest.is_dir() and os.access(nearest, os.W_OK)
