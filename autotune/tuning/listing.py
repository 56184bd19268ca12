"""A problem's legal candidates on a device, with the first build and the driver's choice."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyopencl as cl

from autotune.candidate import Candidate
from autotune.errors import BuildError, ProblemError
from autotune.kernel.groups import GroupUse, analyse
from autotune.kernel.signature import ArgInfo, dtype_of
from autotune.opencl.arguments import ImageLayout, Local, Sampler, local_bytes
from autotune.opencl.builds import BuildInfo
from autotune.search.prior import Hardware, describe
from autotune.sizes import Size
from autotune.space.limits import Limits
from autotune.space.space import list_space
from autotune.worker.client import WorkerLost
from autotune.worker.requests import FindDriverChoice
from autotune.worker.session import Session
from autotune.worker.workspace import BuildKey, Job

_FIRST_TRIES, _FAILED_BUILDS = 64, 8
_SIZES_PER_VARIANT = 3
_MOST_BUILDS_AHEAD = 32
_PROBE_TIMEOUT_S = 30.0


class Listing:
    """For a problem with several builds, only the device's limits narrow the space at first."""

    def __init__(self, session: Session, beyond_kernel_limit: bool = False) -> None:
        self.session = session
        self.problem = problem = session.problem
        if problem.split and not self.group_use.splittable:
            raise ProblemError(
                f"{session.code.name} cannot be split, as {self.group_use.reason}. "
                "Leave out `split`."
            )
        self._reported = (
            session.device.limits
            if problem.has_several_builds
            else session.build((), probed=True).limits
        )
        self._list(self._reported.lifted() if beyond_kernel_limit else self._reported)
        if self.build.limits.required and problem.has_several_builds:
            self._follow_required_sizes()
        self._locals = [info for info in self.build.signature if info.kind == "local"]
        if self._locals and problem.args and len(self.space):
            self._narrow_by_local_memory()

    @cached_property
    def group_use(self) -> GroupUse:
        parameters = self.problem.parameters.items()
        macros = [(name, str(value)) for name, values in parameters for value in values]
        return analyse(self.session.code, macros)

    @property
    def named(self) -> Candidate | None:
        """The size that the user named as right, with parameters that suit it."""
        size = self.problem.reference_size
        return Candidate(size, self.first.parameters) if size else None

    def plain_candidates(self) -> Iterator[Candidate]:
        """Those to begin with: the reference size, then a few ordinary sizes of each variant."""
        space, session = self.space, self.session
        if named := self.problem.reference_size:
            is_named = (space.sizes == named).all(axis=1)
            yield from (space[int(index)] for index in np.flatnonzero(is_named[space.rows_at()]))
        start = 0
        while start < len(space):
            own = space.span(int(space.variants_at(start)))
            ranked = start + self._oddness[space.rows_at(own)].argsort(kind="stable")
            yield (plainest := space[int(ranked[0])])
            # By now the variant may be built, and may allow only some sizes.
            build = session.builds.get(session.key(plainest))
            if isinstance(build, BuildInfo) and not self.problem.defines:
                ranked = ranked[build.limits.admits(space.sizes_at(ranked))]
            yield from (space[int(index)] for index in ranked[:_SIZES_PER_VARIANT])
            start = own.stop

    @cached_property
    def driver_choice(self) -> Size | None:
        """None if it cannot be observed, or if the kernel requires a size."""
        if self.build.limits.required:
            return None
        session, problem = self.session, self.problem
        key = session.key(self.first)
        given = problem.args_for(self.first) if problem.args else []
        try:
            args = tuple(self._stand_in(info, given, key) for info in self.build.signature)
            job = Job(key, problem.grid_for(self.first), None, problem.global_offset, args)  # type: ignore[arg-type]
            return session.worker.ask(FindDriverChoice(job), _PROBE_TIMEOUT_S)
        except ProblemError:
            return None
        except WorkerLost:
            session.restart()
            return None

    def local_bytes(self, candidate: Candidate) -> int:
        """What its `__local` arguments take."""
        given = self.problem.args_for(candidate, [info.index for info in self._locals])
        return sum(map(local_bytes, given, self._locals))

    @cached_property
    def _oddness(self) -> np.ndarray:
        """For each size: padding counts most, then the prior, then the number of work-items."""
        sizes, whole = self.space.sizes, self.problem.global_size
        typical = Hardware(self.session.device.type == "cpu", 1, 32, self._reported.group)
        padded = (np.array(whole) % sizes).any(axis=1)
        prior = describe(sizes, whole, typical)[1]
        return np.asarray(100 * padded + prior + 1e-3 * np.log2(sizes.prod(axis=1)))

    def _list(self, limits: Limits) -> None:
        self.limits, problem = limits, self.problem
        vars(self).pop("_oddness", None)
        self.space = list_space(
            self.limits,
            problem.global_size,
            free=tuple(padded or bool(problem.grid) for padded in problem.pad),
            split=problem.split,
            only=problem.local_sizes,  # type: ignore[arg-type]
            parameters=problem.parameters,
        )
        if problem.where:
            self.space = self.space.narrowed("where", problem.allows)
        if problem.grid and not all(problem.pad):
            self.space = self.space.narrowed("divisibility", problem.divides_grid)
        self.first, self.build = self._first_build()

    def _first_build(self) -> tuple[Candidate, BuildInfo]:
        """The first candidate that builds and that its own build allows."""
        session, problem = self.session, self.problem
        values = {name: choices[0] for name, choices in problem.parameters.items()}
        nominal = Candidate((1,) * len(problem.global_size), values)  # if no size is legal
        candidates = self.plain_candidates() if len(self.space) else [nominal]
        failures: dict[BuildKey, Exception] = {}
        built = []
        for candidate in itertools.islice(candidates, _FIRST_TRIES):
            try:
                build = session.build(key := session.key(candidate), probed=True)
            except (BuildError, WorkerLost) as error:
                if isinstance(error, WorkerLost) and key not in failures:
                    session.restart()
                failures.setdefault(key, error)
                if len(failures) >= _FAILED_BUILDS:
                    break
                continue
            if (
                not problem.has_several_builds
                or build.limits.admits(np.array([candidate.local_size]))[0]
            ):
                return candidate, build
            built.append((candidate, build))
        if not built:
            raise next(iter(failures.values()))
        return built[0]

    def _follow_required_sizes(self) -> None:
        """Each variant may require another size, which only its build can tell."""
        if (most := max(self.limits.axes)) > self.limits.device_group:  # see Limits.requiring
            self._list(replace(self.limits, device_group=most, kernel_group=most))
        space, session = self.space, self.session
        variants = np.unique(space.variants_at())
        if self.problem.defines or len(variants) > _MOST_BUILDS_AHEAD:
            return
        keep = np.ones(len(space), bool)
        for own in map(space.span, variants.tolist()):
            try:
                keep[own] = session.build(session.key(space[own.start])).limits.admits(
                    space.sizes_at(own)
                )
            except BuildError:  # the search reports it
                continue
            except WorkerLost:
                session.restart()
        self.space = space.kept("reqd_work_group_size", keep)

    def _narrow_by_local_memory(self) -> None:
        room = self.limits.local_bytes - self.limits.kernel_local_bytes
        args = self.problem.args
        if callable(args) or any(map(callable, args)) or self.local_bytes(self.first) > room:
            self.space = self.space.narrowed("local memory", lambda c: self.local_bytes(c) <= room)
            if len(self.space) and self.space.index(self.first) is None:
                self.first, self.build = self._first_build()

    def _stand_in(self, info: ArgInfo, given: list[object], key: BuildKey) -> object:
        """An argument for a launch that touches no memory."""
        if info.kind == "buffer":
            return None
        if info.kind == "image":
            shape = (1, 1, 1) if "3d" in info.type else (1, 1)
            return ImageLayout(shape, cl.channel_order.RGBA, cl.channel_type.FLOAT)
        if len(given) == len(self.build.signature):
            return self.session.convert(given[info.index], info, key)
        zeros = bytes((dtype_of(info.type) or np.dtype("i4")).itemsize)
        return {"local": Local(4), "sampler": Sampler(), "value": zeros}[info.kind]
