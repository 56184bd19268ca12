"""What is known before any timing: the limits, the legal candidates and the driver's choice."""

import itertools
import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyopencl as cl

from autotune.candidate import Candidate
from autotune.errors import BuildError, ProblemError
from autotune.opencl.arguments import ImageLayout, Local, Sampler, local_bytes
from autotune.opencl.builds import BuildInfo
from autotune.opencl.signature import Parameter, dtype_of
from autotune.search import prior as model
from autotune.search.prior import Hardware
from autotune.sizes import Size, format_size
from autotune.space.space import list_space
from autotune.worker.client import WorkerLost
from autotune.worker.session import Session
from autotune.worker.workspace import Job

_OPENERS, _FAILED_BUILDS = 64, 8
_PROBE_TIMEOUT_S = 30.0


class Survey:
    """For a problem with several builds, only the device's limits narrow the space at first."""

    def __init__(self, session: Session, beyond_kernel_limit: bool = False) -> None:
        self._session, self.problem = session, session.problem
        problem, device = session.problem, session.device
        self.several_builds = bool(problem.parameters or problem.defines)
        self.limits = (
            device.limits if self.several_builds else session.build((), probed=True).limits
        )
        self._applied = self.limits.lifted() if beyond_kernel_limit else self.limits
        free = tuple(padded or bool(problem.grid) for padded in problem.pad)
        self.space = list_space(
            self._applied,
            problem.global_size,
            free=free,
            only=problem.local_sizes,  # type: ignore[arg-type]
            parameters=problem.parameters,
        )
        if problem.where:
            self.space = self.space.narrowed("where", problem.allows)
        if problem.grid and not all(problem.pad):
            self.space = self.space.narrowed("divisibility", problem.divides_grid)
        self.build = self._first_build()
        self._locals = [p for p in self.build.signature if p.kind == "local"]
        if self._locals and problem.args and len(self.space):
            self._narrow_by_local_memory()

    @cached_property
    def hardware(self) -> Hardware:
        device, limits = self._session.device, self.build.limits
        return Hardware(device.type == "cpu", device.compute_units, limits.multiple, limits.group)

    def openers(self) -> Iterator[Candidate]:
        """Candidates to begin with: the reference size, then plain sizes, for each variant."""
        space, problem = self.space, self.problem
        if isinstance(problem.reference, tuple):
            rows = np.flatnonzero((space.sizes == problem.reference).all(axis=1))
            yield from (
                space[int(i)] for i in np.flatnonzero(np.isin(space.keys % len(space.sizes), rows))
            )
        guess = Hardware(self._session.device.type == "cpu", 1, 32, self.limits.group)
        prior = model.describe(space.sizes, problem.global_size, guess)[1]
        awkward = (np.array(problem.global_size) % space.sizes).any(axis=1)
        rank = prior + 100 * awkward + 1e-3 * np.log2(space.sizes.prod(axis=1))
        start = 0
        while start < len(space):
            stop = int(space.span(int(space.variants_at(start))).stop)
            best = rank[space.keys[start:stop] % len(space.sizes)].argsort(kind="stable")
            yield space[start + int(best[0])]
            # By now the variant may be built, and may allow only some sizes.
            build = self._session.builds.get(self._session.key(space[start + int(best[0])]))
            if isinstance(build, BuildInfo) and not problem.defines:
                best = best[build.limits.admits(space.sizes_at(start + best))]
            yield from (space[start + int(row)] for row in best[:3])
            start = stop

    @cached_property
    def driver_choice(self) -> Size | None:
        """None if it cannot be observed, or if the kernel requires a size."""
        if self.build.limits.required:
            return None
        session, problem = self._session, self.problem
        key = session.key(self.opener)
        given = problem.args_for(self.opener) if problem.args else []
        try:
            args = [self._stand_in(p, given, key) for p in self.build.signature]
            job = Job(key, problem.grid_for(self.opener), None, problem.global_offset, tuple(args))  # type: ignore[arg-type]
            size: Size | None = session.worker.call(
                "driver_choice", job, timeout_s=_PROBE_TIMEOUT_S
            )
        except ProblemError:
            return None
        except WorkerLost:
            session.restart()
            return None
        return size

    def objections(self, size: Size) -> list[str]:
        """Why this size is not legal; with parameters, for their first values."""
        problem, space = self.problem, self.space
        candidate = Candidate(problem.local_size(size, "local size"), self.opener.parameters)
        found = self._applied.objections(size, size)
        if not found and not problem.allows(candidate):
            found.append("the problem's `where` leaves it out")
        if problem.local_sizes is not None and size not in problem.local_sizes:
            found.append("it is not among the problem's `local_sizes`")
        if found:  # the problem's own functions may not cope with such a size
            whole = size if problem.grid else problem.launch_size(candidate)
            found += self._applied.objections(size, whole)
        elif space.index(candidate) is None:
            whole = problem.launch_size(candidate)
            found += self._applied.objections(size, whole, self._local_bytes(candidate))
        elif self.several_builds:
            limits = self._session.build(self._session.key(candidate)).limits
            found += limits.objections(size, size, self._local_bytes(candidate))
        return list(dict.fromkeys(found))

    @property
    def padding_advice(self) -> str:
        """Why the legal sizes are slow, where the global size has no good divisors."""
        problem, limits = self.problem, self.build.limits
        largest = int(self.space.sizes.prod(axis=1).max(initial=0))
        enough = min(max(limits.multiple, 8), limits.group, math.prod(problem.global_size))
        if largest >= enough or any(problem.pad) or limits.required or problem.local_sizes:
            return ""
        padded = list_space(limits, problem.global_size, free=(True,) * 3)
        return (
            f"The global size has no good divisor: groups have at most {largest} work-item(s), "
            f"which leaves most of the device's SIMD lanes idle. If the kernel checks its bounds, "
            f"padding (--pad, pad=True) would allow {len(padded):,} sizes of up to {limits.group}."
        )

    def require_candidates(self) -> None:
        if not len(self.space):
            last = [rule for rule, count in self.space.removed.items() if count][-1]
            required = self.limits.required
            raise ProblemError(
                f"No local size is legal for {format_size(self.problem.global_size)}: "
                f"the last ones fell to the rule '{last}'"
                f"{f' ({format_size(required)})' if required else ''}. "
                "See `autotune space` with --check SIZE for the reasons."
            )

    def _first_build(self) -> BuildInfo:
        """Sets `opener` to the first that builds and that its own build allows."""
        session, problem = self._session, self.problem
        first = {name: values[0] for name, values in problem.parameters.items()}
        nominal = Candidate((1,) * len(problem.global_size), first)  # if no size is legal
        failures: dict[object, Exception] = {}
        chosen = None
        for candidate in itertools.islice(
            self.openers() if len(self.space) else [nominal], _OPENERS
        ):
            try:
                build = session.build(key := session.key(candidate), probed=True)
            except (BuildError, WorkerLost) as error:
                if isinstance(error, WorkerLost) and key not in failures:
                    session.restart()
                failures.setdefault(key, error)
                if len(failures) >= _FAILED_BUILDS:
                    break
                continue
            if not self.several_builds or build.limits.admits(np.array([candidate.local_size]))[0]:
                chosen = candidate, build
                break
            chosen = chosen or (candidate, build)
        if not chosen:
            raise next(iter(failures.values()))
        self.opener, build = chosen
        return build

    def _narrow_by_local_memory(self) -> None:
        room = self.limits.local_bytes - self.limits.kernel_local_bytes
        args = self.problem.args
        varies = callable(args) or any(callable(a) for a in args)
        if varies or self._local_bytes(self.opener) > room:
            self.space = self.space.narrowed("local memory", lambda c: self._local_bytes(c) <= room)
            if len(self.space) and self.space.index(self.opener) is None:
                self.build = self._first_build()

    def _local_bytes(self, candidate: Candidate) -> int:
        given = self.problem.args_for(candidate, [parameter.index for parameter in self._locals])
        return sum(map(local_bytes, given, self._locals))

    def _stand_in(self, parameter: Parameter, given: list[object], key: object) -> object:
        """An argument for a launch that touches no memory."""
        if parameter.kind == "buffer":
            return None
        if parameter.kind == "image":
            shape = (1, 1, 1) if "3d" in parameter.type else (1, 1)
            return ImageLayout(shape, cl.channel_order.RGBA, cl.channel_type.FLOAT)
        if len(given) == len(self.build.signature):
            return self._session.convert(given[parameter.index], parameter, key)  # type: ignore[arg-type]
        zeros = bytes((dtype_of(parameter.type) or np.dtype("i4")).itemsize)
        return {"local": Local(4), "sampler": Sampler(), "value": zeros}[parameter.kind]
