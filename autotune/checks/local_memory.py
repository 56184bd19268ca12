"""No access lies outside `__local` memory. A guarded copy finds out, before the real launch."""

from __future__ import annotations

import math
import operator
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from autotune.checks.check import Fault
from autotune.errors import BuildError, ProblemError
from autotune.kernel.local_memory.presence import (
    OVERHEAD_BYTES,
    has_own_local_memory,
    mentions_local,
)
from autotune.opencl.arguments import Local
from autotune.opencl.local_scratch import Overrun, Scratch
from autotune.problem import Problem
from autotune.sizes import Size
from autotune.worker.client import WorkerLost
from autotune.worker.requests import FindDriverChoice, FindLocalOverrun, Inspect, Restore
from autotune.worker.session import Invocation, Session
from autotune.worker.workspace import BuildKey, Job, Refused

if TYPE_CHECKING:
    from autotune.kernel.local_memory.guarded import GuardedCopy

_PLATFORM_FLAGS = {
    # The copy needs more registers than the kernel, yet must launch in groups of 1024.
    "NVIDIA": ("-cl-nv-maxrregcount=64",),
    # See prelude.h. The optimiser would merge the places where branches meet.
    "Portable Computing Language": ("-DAUTOTUNE_ONE_EXIT", "-cl-opt-disable"),
}
# Of each variant's copy. A hang costs the whole time limit, a crash only a restart.
_MOST_LOSSES, _MOST_HANGS = 8, 2


class CannotTell(Exception):
    """The text says why, as a clause for users.

    There is a `blame_copy` if the copy crashed or hung in this very launch. The kernel may do the
    same, so call it only once the kernel has run cleanly at this size.
    """

    def __init__(self, why: str, blame_copy: Callable[[], None] | None = None) -> None:
        super().__init__(why)
        self.blame_copy = blame_copy


@dataclass(frozen=True)
class _Unchecked:
    why: str


class LocalMemoryCheck:
    """Runs a few groups of a copy of the kernel, whose local memory lies between guards."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._copies: dict[BuildKey, GuardedCopy | _Unchecked | None] = {}
        self._driver_choices: dict[tuple[object, ...], Size | None] = {}
        self._losses = defaultdict[BuildKey, list[WorkerLost]](list)

    def fault(self, invocation: Invocation, job: Job, timeout_s: float) -> Fault | None:
        """Why the launch of `job` would overrun local memory, if it would.

        Buffers that the job restores are left with any contents. All others are left as they were
        uploaded, and every guard is whole. After `CannotTell` the worker may be gone.
        """
        if not (copy := self._copy(invocation)):
            return None
        local_size = job.local_size or self._driver_choice(invocation, job, timeout_s)
        try:
            overrun = self._launch(copy, invocation, replace(job, local_size=local_size), timeout_s)
        except WorkerLost as lost:
            why = f"while running a guarded copy, {lost.reason}"
            raise CannotTell(why, partial(self._count_loss, invocation.build, lost)) from lost
        return Fault(_reason(overrun, copy.arrays[overrun.array])) if overrun else None

    def _count_loss(self, key: BuildKey, lost: WorkerLost) -> None:
        losses = self._losses[key]
        losses.append(lost)
        hangs = sum(loss.timed_out for loss in losses)
        if len(losses) >= _MOST_LOSSES or hangs >= _MOST_HANGS:
            self._copies[key] = _Unchecked(f"a guarded copy crashed or hung {len(losses)} times")

    def _copy(self, invocation: Invocation) -> GuardedCopy | None:
        """Built and in the worker. None if there is no local memory."""
        key = invocation.build
        try:
            if key not in self._copies:
                self._copies[key] = self._first_build(invocation)
            elif (known := self._copies[key]) and not isinstance(known, _Unchecked):
                self._session.build_copy(_key_of_copy(key), known.code)
        except BuildError as error:
            self._copies[key] = _Unchecked(_why_not_built(error))
        except WorkerLost as lost:
            self._copies[key] = _Unchecked(f"while building a guarded copy, {lost.reason}")
        if isinstance(copy := self._copies[key], _Unchecked):
            raise CannotTell(copy.why)
        return copy

    def _first_build(self, invocation: Invocation) -> GuardedCopy | _Unchecked | None:
        code, info = self._session.code_for(invocation.build), invocation.info
        has_arguments = any(argument.kind == "local" for argument in info.signature)
        if not (has_arguments or has_own_local_memory(code, info.limits.kernel_local_bytes)):
            return None
        if any(mentions_local(text) for unit in code.linked for text in (unit.text, *unit.headers)):
            return _Unchecked("it is linked with code that uses local memory")
        from autotune.kernel.local_memory.guarded import guarded_copy  # milliseconds to import

        for platform, flags in _PLATFORM_FLAGS.items():
            if platform in self._session.device.platform:
                code = replace(code, flags=(*code.flags, *flags))
        key = _key_of_copy(invocation.build)
        try:
            copy = guarded_copy(code, info.signature, check_accesses=True)
            self._session.build_copy(key, copy.code)
        except BuildError:
            copy = guarded_copy(code, info.signature, check_accesses=False)
            self._session.build_copy(key, copy.code)
        # With no array, what the driver reported is its own, such as for a group's reduction.
        return copy if copy.arrays else None

    def _driver_choice(self, invocation: Invocation, job: Job, timeout_s: float) -> Size:
        """For the real kernel: left to itself, the driver might treat the copy differently."""
        launch = job.build, job.global_size, invocation.local_bytes
        if launch not in self._driver_choices:
            self._driver_choices[launch] = self._ask_driver(job, timeout_s)
        if not (size := self._driver_choices[launch]):
            raise CannotTell("the local size that the driver would choose is not known")
        return size

    def _ask_driver(self, job: Job, timeout_s: float) -> Size | None:
        session = self._session
        if size := session.worker.ask(FindDriverChoice(job), timeout_s):
            return size
        # Most variants are built without the probe that some drivers need.
        key = (*job.build, ("__local", "probed"))
        try:
            session.build_copy(key, session.code_for(job.build), probed=True)
        except (BuildError, WorkerLost):
            return None
        return session.worker.ask(FindDriverChoice(replace(job, build=key)), timeout_s)

    def _launch(
        self, copy: GuardedCopy, invocation: Invocation, job: Job, timeout_s: float
    ) -> Overrun | None:
        session = self._session
        restored = {reset.slot for reset in job.resets}
        working = {session.working(data): data for data in invocation.memory.values()}
        inspect = Inspect({slot: None for slot in working if slot not in restored})
        args = tuple(arg for arg in job.args if not isinstance(arg, Local))
        guarded = replace(job, build=_key_of_copy(job.build), args=args)
        request = FindLocalOverrun(guarded, _scratch(copy, invocation, job), inspect)
        try:
            overrun, inspections = session.worker.ask(request, timeout_s)
        except (Refused, ProblemError) as error:
            raise CannotTell("the driver will not launch a guarded copy at this size") from error
        changed = [
            (slot, session.original(working[slot]))
            for slot, inspection in zip(inspect.slots, inspections, strict=True)
            if inspection.fingerprint != session.fingerprints[slot]
        ]
        if changed:
            session.worker.ask(Restore(changed))
        return overrun


def is_vouched_for(problem: Problem, invocation: Invocation) -> bool:
    """Where the check cannot tell: has the user made sure that local memory fits this size?"""
    limits, size, named = invocation.info.limits, invocation.local_size, problem.reference_size
    if problem.limits_sizes or limits.required or problem.defines:
        return True
    if size and named and all(map(operator.le, size, named)):
        return True
    indexes = [info.index for info in invocation.info.signature if info.kind == "local"]
    follow = callable(problem.args) or all(callable(problem.args[index]) for index in indexes)
    return bool(indexes) and follow and limits.kernel_local_bytes <= OVERHEAD_BYTES


def _reason(overrun: Overrun, name: str) -> str:
    if overrun.kind in ("row", "member"):
        return f"indexes past a {overrun.kind} of __local {name}"
    return f"{overrun.kind}s outside __local {name}, which has {overrun.size} bytes"


def _why_not_built(error: BuildError) -> str:
    """A clause for users about a copy that does not compile."""
    if "autotune_no_sub_groups" in str(error):
        return "it uses sub-groups, whose size may change when it is checked"
    if re.search(r"variable.*(global|an) address space", str(error)):
        return "its __local arrays are declared by a macro or in a header"
    return f"a copy with guarded __local memory does not build ({error.first_error})"


def _key_of_copy(key: BuildKey) -> BuildKey:
    return (*key, ("__local", "__global"))


def _scratch(copy: GuardedCopy, invocation: Invocation, job: Job) -> Scratch:
    assert job.local_size
    sizes = [arg.size for arg in job.args if isinstance(arg, Local)]
    sizes += [0] * (len(copy.arrays) - len(sizes))
    room = max(invocation.info.limits.kernel_local_bytes, *sizes)
    sides = zip(job.global_size, job.local_size, strict=True)
    groups = math.prod(math.ceil(whole / side) for whole, side in sides)
    return Scratch(sizes, room, groups, math.prod(job.local_size), copy.may_wait)
