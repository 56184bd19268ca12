"""Compiling several variants at once on spare cores.

Drivers compile one program at a time in a process, so each builder is a worker of its own.
On a CPU, builds and timings take turns, so that no build disturbs a timing.
"""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from autotune.errors import AutotuneError, BuildError
from autotune.opencl.builds import BuildInfo
from autotune.worker import system
from autotune.worker.client import Worker, answering
from autotune.worker.pool import lease
from autotune.worker.requests import BuildBinary, Connect
from autotune.worker.session import Session
from autotune.worker.workspace import BuildKey

MAX_BUILDERS = 8  # each holds a context, which costs about half a gigabyte on a GPU
_POLL_S = 0.1


class _Task(NamedTuple):
    key: BuildKey
    reply: Callable[[float], tuple[bytes, BuildInfo]]
    deadline: float


class Builders(contextlib.ExitStack):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        variants = math.prod(map(len, session.problem.parameters.values()))
        wanted = MAX_BUILDERS if session.problem.defines else variants // 4
        count = min(wanted, system.usable_cores() // 2, MAX_BUILDERS)
        self._workers: list[Worker] = []
        self._busy: dict[Worker, _Task] = {}
        for _ in range(count if count > 1 else 0):
            worker = self.enter_context(lease())
            self.callback(worker.stop, wait=False)
            worker.post(Connect(session.device))
            self._workers.append(worker)

    @property
    def count(self) -> int:
        return max(1, len(self._workers))

    @property
    def in_background(self) -> bool:
        return bool(self._workers) and self._session.device.type != "cpu"

    def is_building(self, key: BuildKey) -> bool:
        self._collect(wait_s=0)
        return any(task.key == key for task in self._busy.values())

    def start(self, keys: Sequence[BuildKey]) -> None:
        """Hand these to idle builders. What they do not take or finish is left to the session."""
        session = self._session
        new = [k for k in dict.fromkeys(keys) if not (self.is_building(k) or k in session.builds)]
        idle = [worker for worker in self._workers if worker not in self._busy]
        for worker, key in zip(idle, new, strict=False):
            with self._dropped_if_lost(worker):
                reply = worker.post(BuildBinary(session.code_for(key)))
                self._busy[worker] = _Task(key, reply, time.monotonic() + session.build_timeout_s)

    def wait(self, keys: Sequence[BuildKey]) -> None:
        """For the first of these, or for all where builds would disturb the timings."""
        waits = all if self.in_background else any
        while keys and waits(map(self.is_building, keys)):
            self._collect(_POLL_S)

    def _collect(self, wait_s: float) -> None:
        answered = answering(self._busy, wait_s)
        for worker, task in list(self._busy.items()):
            with self._dropped_if_lost(worker):
                if worker not in answered:
                    if time.monotonic() > task.deadline:
                        self._finish(worker, _POLL_S)
                elif not worker.skip_earlier_reply():  # that of Connect
                    self._finish(worker, self._session.build_timeout_s)

    def _finish(self, worker: Worker, timeout_s: float) -> None:
        session, task = self._session, self._busy.pop(worker)
        try:
            session.binaries[task.key], info = task.reply(timeout_s)
            session.builds.setdefault(task.key, info)
        except BuildError as error:
            session.builds.setdefault(task.key, error)

    @contextlib.contextmanager
    def _dropped_if_lost(self, worker: Worker) -> Iterator[None]:
        try:
            yield
        except AutotuneError:
            worker.stop()
            self._workers.remove(worker)
            self._busy.pop(worker, None)
