"""One problem's builds and data in a worker, made again on demand once the worker is replaced."""

import itertools
import weakref
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from autotune.candidate import Candidate
from autotune.errors import BuildError
from autotune.kernel.code import Code
from autotune.opencl import arguments
from autotune.opencl.arguments import Argument, Data, Local
from autotune.opencl.builds import BuildInfo
from autotune.opencl.devices import DeviceInfo
from autotune.opencl.signature import DType, Parameter, dtype_of
from autotune.problem import Problem
from autotune.sizes import Size
from autotune.worker.client import Worker, WorkerLost
from autotune.worker.workspace import BuildKey, Job, Slot

BUILD_TIMEOUT_S = 120.0
_PAD_SLACK_BYTES = 64 << 20


@dataclass(frozen=True, eq=False)
class Launch:
    """A candidate with the problem's functions applied to it."""

    build: BuildKey
    info: BuildInfo
    global_size: Size
    local_size: Size | None
    given: Sequence[Any]  # the arguments as the caller gave them
    args: Sequence[Argument]

    @property
    def memory(self) -> dict[int, Data]:
        """By argument index. A buffer that is passed twice goes by its first."""
        first = {arg: i for i, arg in reversed(list(enumerate(self.args))) if isinstance(arg, Data)}
        return {index: data for data, index in reversed(first.items())}

    @property
    def local_bytes(self) -> int:
        return sum(arg.size for arg in self.args if isinstance(arg, Local))


class Session:
    def __init__(self, worker: Worker, device: DeviceInfo, problem: Problem, code: Code) -> None:
        self.worker, self.device, self.problem, self.code = worker, device, problem, code
        self.build_timeout_s = BUILD_TIMEOUT_S
        self.builds: dict[BuildKey, BuildInfo | BuildError | WorkerLost] = {}
        self.binaries: dict[BuildKey, bytes] = {}  # made by other workers
        self.fingerprints: dict[Slot, bytes] = {}  # of what each slot was loaded with
        self._built: set[BuildKey] = set()
        self._slots: dict[tuple[Data, bool], Slot] = {}
        self._numbers = itertools.count()
        self._types: dict[tuple[BuildKey, str], DType | None] = {}
        self._converted = weakref.WeakValueDictionary[object, Data]()

    def restart(self) -> None:
        self.worker.stop()
        self._built.clear()
        self._slots.clear()
        self.worker.open(self.device)

    def key(self, candidate: Candidate) -> BuildKey:
        return tuple(self.problem.macros_for(candidate).items())

    def code_for(self, key: BuildKey) -> Code:
        return replace(self.code, macros={**self.code.macros, **dict(key)})

    def build(self, key: BuildKey, probed: bool = False) -> BuildInfo:
        """Each is compiled once: a failure is remembered and raised again."""
        known = self.builds.get(key)
        if key not in self._built and not isinstance(known, Exception):
            request: tuple[Any, ...] = "build", key, self.code_for(key), probed
            if key in self.binaries:
                request = "adopt", key, self.code_for(key), self.binaries[key], known
            try:
                known = self.worker.call(*request, timeout_s=self.build_timeout_s)
                self._built.add(key)
            except BuildError as error:
                known = error
            except WorkerLost as lost:
                known = WorkerLost(f"while building, {lost.reason}", lost.timed_out, in_build=True)
        assert known
        self.builds[key] = known
        if isinstance(known, Exception):
            raise known
        return known

    def launch(self, candidate: Candidate) -> Launch:
        key = self.key(candidate)
        info = self.build(key)
        given = self.problem.args_for(candidate)
        arguments.check_count(given, info.signature, self.code.name)
        arguments.check_overlap(given)
        args = [self.convert(*pair, key) for pair in zip(given, info.signature, strict=True)]
        size = self.problem.launch_size(candidate)
        return Launch(key, info, size, candidate.local_size, given, args)

    def convert(self, value: Any, parameter: Parameter, key: BuildKey) -> Argument:
        """The same array gives the same Data, so it is uploaded once and stays one buffer."""
        identity = arguments.memory_key(value), parameter.kind
        argument = self._converted.get(identity) or arguments.convert(
            value, parameter, partial(self._type_of, key)
        )
        if isinstance(argument, Data):
            self._converted[identity] = argument
        return argument

    def job(self, launch: Launch) -> Job:
        self.build(launch.build)
        args = tuple(self.slot(arg) if isinstance(arg, Data) else arg for arg in launch.args)
        offset = self.problem.global_offset
        return Job(launch.build, launch.global_size, launch.local_size, offset, args)

    def slot(self, data: Data, working: bool = True) -> Slot:
        """The copy that kernels work on, or else one that they never see."""
        if (data, working) not in self._slots:
            slot, size = next(self._numbers), data.raw.nbytes
            slack = min(size, _PAD_SLACK_BYTES) if working and any(self.problem.pad) else 0
            request = slot, size, data.image if working else None, working, slack, data.zero
            stream = None if data.zero else data.raw
            self.fingerprints[slot] = self.worker.call("load", *request, data=stream)
            self._slots[data, working] = slot
        return self._slots[data, working]

    def snapshot(self, data: Data) -> Slot:
        """A lasting copy of what the working copy holds now."""
        self.worker.call("duplicate", slot := next(self._numbers), self.slot(data))
        return slot

    def keep_only(self, wanted: Collection[Data]) -> None:
        self._free([key for key in self._slots if key[0] not in wanted])

    def reload(self, damaged: Collection[Data]) -> None:
        self._free([key for key in self._slots if key[1] and key[0] in damaged])

    def _free(self, keys: list[tuple[Data, bool]]) -> None:
        if keys:
            self.worker.call("free", [self._slots.pop(key) for key in keys])

    def _type_of(self, key: BuildKey, name: str) -> DType | None:
        if (dtype := dtype_of(name)) is not None or name.startswith(("struct ", "union ", "void")):
            return dtype
        if (key, name) not in self._types:
            self._types[key, name] = self.worker.call("resolve_type", key, name)
        return self._types[key, name]
