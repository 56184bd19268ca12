"""One problem's builds and data in a worker, made again on demand once the worker is replaced."""

import contextlib
import itertools
import weakref
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import pyopencl as cl

from autotune.candidate import Candidate
from autotune.errors import BuildError, ProblemError
from autotune.kernel.code import Code
from autotune.kernel.signature import ArgInfo, DType, dtype_of
from autotune.opencl import arguments
from autotune.opencl.arguments import Argument, Array, Data, Local
from autotune.opencl.builds import BuildInfo
from autotune.opencl.capacity import require_memory
from autotune.opencl.devices import DeviceChoice, DeviceInfo
from autotune.opencl.origin import code_of, devices_of
from autotune.problem import Problem
from autotune.sizes import Size
from autotune.worker import requests
from autotune.worker.client import Worker, WorkerLost
from autotune.worker.pool import lease
from autotune.worker.workspace import BuildKey, Job, Slot

_BUILD_TIMEOUT_S = _UPLOAD_TIMEOUT_S = 120.0
_LEAST_AHEAD_BYTES = 1 << 20
_PAD_SLACK_BYTES = 64 << 20


@dataclass(frozen=True, eq=False)
class Invocation:
    """A candidate with the problem's functions applied to it."""

    build: BuildKey
    info: BuildInfo
    global_size: Size
    local_size: Size | None
    given: Sequence[Any]  # the arguments as the caller gave them
    args: Sequence[Argument]

    @cached_property
    def memory(self) -> dict[int, Data]:
        """By argument index. A buffer that is passed twice goes by its first."""
        first = {arg: i for i, arg in reversed(list(enumerate(self.args))) if isinstance(arg, Data)}
        return {index: data for data, index in reversed(first.items())}

    def with_data(self, substitutes: Mapping[int, Data]) -> "Invocation":
        """With other contents in these buffers, wherever they are passed."""
        new = {self.memory[index]: data for index, data in substitutes.items()}
        return replace(self, args=[new.get(a, a) if isinstance(a, Data) else a for a in self.args])

    @property
    def local_bytes(self) -> int:
        return sum(arg.size for arg in self.args if isinstance(arg, Local))


@contextlib.contextmanager
def open_session(
    problem: Problem, device: DeviceChoice, timeout_s: float | None = None
) -> Iterator["Session"]:
    """`timeout_s` is the user's limit for one launch."""
    with lease() as worker:
        code = code_of(problem.kernel)
        if code.reread() != code:
            raise ProblemError(
                f"A header of {code.name} changed since it was built. Build it again."
            )
        if device is None and isinstance(problem.kernel, cl.Kernel):
            device = devices_of(problem.kernel)[0]
        info = worker.open(device)
        if not callable(problem.args):
            sizes = {id(arg): getattr(arg, "nbytes", 0) for arg in problem.args}
            require_memory(list(sizes.values()), info)
        # A build is no launch, but one that hangs should not take minutes either.
        build_timeout_s = max(20, 10 * timeout_s) if timeout_s else _BUILD_TIMEOUT_S
        try:
            yield Session(worker, info, problem, code, build_timeout_s)
        finally:
            worker.reset()


class Session:
    def __init__(
        self,
        worker: Worker,
        device: DeviceInfo,
        problem: Problem,
        code: Code,
        build_timeout_s: float,
    ) -> None:
        self.worker, self.device, self.problem, self.code = worker, device, problem, code
        self.build_timeout_s = build_timeout_s
        self.builds: dict[BuildKey, BuildInfo | BuildError | WorkerLost] = {}
        self.binaries: dict[BuildKey, bytes] = {}  # made by other workers
        self.fingerprints: dict[Slot, bytes] = {}  # of what each slot was loaded with
        self.timer_fault = ""
        self._build_is_started = False
        self._guesses: dict[int, Data] = {}  # uploaded ahead, by the id of the caller's array
        self._loaded: set[BuildKey] = set()
        self._slots: dict[tuple[Data, bool], Slot] = {}
        self._numbers = itertools.count()
        self._types: dict[tuple[BuildKey, str], DType | None] = {}
        self._converted = weakref.WeakValueDictionary[object, Data]()

    def restart(self) -> None:
        self.worker.stop()
        self._loaded.clear()
        self._slots.clear()
        self.worker.open(self.device)

    def check_timer(self) -> None:
        """If it is wrong, launches are timed by the host from now on."""
        self.timer_fault = self.worker.ask(requests.CheckTimer())

    def key(self, candidate: Candidate) -> BuildKey:
        return tuple(self.problem.macros_for(candidate).items())

    def code_for(self, key: BuildKey) -> Code:
        return replace(self.code, macros={**self.code.macros, **dict(key)})

    def start_only_build(self) -> None:
        """Have the worker build while the caller goes on. `build` must be the next request."""
        if not self.problem.has_several_builds:
            self.worker.post(requests.StartBuild(requests.Build((), self.code, probed=True)))
            self._build_is_started = True

    def build(self, key: BuildKey, probed: bool = False) -> BuildInfo:
        """Each is compiled once: a failure is remembered and raised again."""
        if key not in self._loaded and not isinstance(self.builds.get(key), Exception):
            self.builds[key] = self._load(key, probed)
        if isinstance(build := self.builds[key], Exception):
            raise build
        return build

    def late_compile_s(self, key: BuildKey) -> float:
        """About how long the driver will go on compiling at this build's first launch."""
        self.build(key)
        return self.worker.ask(requests.TimeLateCompile(key), _BUILD_TIMEOUT_S)

    def build_copy(self, key: BuildKey, code: Code, probed: bool = False) -> None:
        """Have the worker hold other code than the problem's, under a key that no variant has."""
        if key not in self._loaded:
            self.worker.ask(requests.Build(key, code, probed), self.build_timeout_s)
            self._loaded.add(key)

    def invocation(self, candidate: Candidate) -> Invocation:
        key = self.key(candidate)
        info = self.build(key)
        given = self.problem.args_for(candidate)
        arguments.check_count(given, info.signature, self.code.name)
        arguments.check_overlap(given)
        args = [
            self.convert(*pair, key)
            for pair in zip(arguments.widest_views(given), info.signature, strict=True)
        ]
        size = self.problem.launch_size(candidate)
        return Invocation(key, info, size, candidate.local_size, given, args)

    def convert(self, value: Any, info: ArgInfo, key: BuildKey) -> Argument:
        """The same array gives the same Data, so it is uploaded once and stays one buffer."""
        identity = arguments.memory_key(value), info.kind
        argument = self._converted.get(identity) or arguments.convert(
            value, info, partial(self._type_of, key)
        )
        if isinstance(argument, Data):
            guess = self._guesses.pop(id(value), argument)
            if argument.image is None and argument.record is None:
                argument = guess
            else:
                self.reload([guess])  # which frees it
            self._converted[identity] = argument
        return argument

    def job(self, invocation: Invocation) -> Job:
        self.build(invocation.build)
        args = tuple(self.working(a) if isinstance(a, Data) else a for a in invocation.args)
        sizes = invocation.global_size, invocation.local_size, self.problem.global_offset
        return Job(
            invocation.build,
            *sizes,
            args,
            split=self.problem.split,
            timed_by_host=bool(self.timer_fault),
        )

    def working(self, data: Data) -> Slot:
        """The copy on the device that kernels work on."""
        return self._slot(data, working=True)

    def original(self, data: Data) -> Slot:
        """A copy on the device that no kernel sees."""
        return self._slot(data, working=False)

    def snapshot(self, data: Data) -> Slot:
        """A lasting copy of what the working copy holds now."""
        self.worker.ask(requests.Duplicate(slot := next(self._numbers), self.working(data)))
        return slot

    def read(self, slot: Slot, *windows: tuple[int, int]) -> Array:
        return self.worker.ask(requests.Read(slot, windows))

    def keep_only(self, wanted: Collection[Data]) -> None:
        self._free([(data, working) for data, working in self._slots if data not in wanted])

    def reload(self, damaged: Collection[Data]) -> None:
        self._free([(data, True) for data in damaged if (data, True) in self._slots])

    def _load(self, key: BuildKey, probed: bool) -> BuildInfo | BuildError | WorkerLost:
        request: requests.Request[BuildInfo] = requests.Build(key, self.code_for(key), probed)
        if key in self.binaries and isinstance(known := self.builds[key], BuildInfo):
            request = requests.LoadBinary(key, self.code_for(key), self.binaries[key], known)
        try:
            if self._build_is_started:
                request, self._build_is_started = requests.FinishBuild(), False
                self._upload_ahead()
            info = self.worker.ask(request, self.build_timeout_s)
        except BuildError as error:
            return error
        except WorkerLost as lost:
            return WorkerLost(f"while building, {lost.reason}", lost.timed_out, in_build=True)
        self._loaded.add(key)
        return info

    def _upload_ahead(self) -> None:
        """Only the build will tell what each argument is, but a large array is mostly a buffer."""
        for value in () if callable(self.problem.args) else self.problem.args:
            if arguments.is_plain_array(value) and value.nbytes >= _LEAST_AHEAD_BYTES:
                data = self._guesses.setdefault(id(value), Data(value))
                with contextlib.suppress(ProblemError):  # it comes again if the guess was right
                    self._slot(data, working=True, timeout_s=self.build_timeout_s)

    def _slot(self, data: Data, working: bool, timeout_s: float = _UPLOAD_TIMEOUT_S) -> Slot:
        if (data, working) not in self._slots:
            slot, size = next(self._numbers), data.raw.nbytes
            request = requests.Upload(slot, size, data.zero)
            if working:
                slack = min(size, _PAD_SLACK_BYTES) if any(self.problem.pad) else 0
                request = replace(request, image=data.image, guarded=True, slack=slack)
            self.fingerprints[slot] = self.worker.ask(
                request, timeout_s, None if data.zero else data.raw
            )
            self._slots[data, working] = slot
        return self._slots[data, working]

    def _free(self, keys: list[tuple[Data, bool]]) -> None:
        if keys:
            self.worker.ask(requests.Free([self._slots.pop(key) for key in keys]))

    def _type_of(self, key: BuildKey, name: str) -> DType | None:
        if (dtype := dtype_of(name)) is not None or name.startswith(("struct ", "union ", "void")):
            return dtype
        if (key, name) not in self._types:
            self._types[key, name] = self.worker.ask(requests.ResolveType(self.code_for(key), name))
        return self._types[key, name]
