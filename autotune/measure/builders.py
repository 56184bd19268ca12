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
    def idle(self) -> int:
        return max(1, len(self._workers) - len(self._busy))

    def is_building(self, key: BuildKey) -> bool:
        self._collect(wait_s=0)
        return any(task.key == key for task in self._busy.values())

    def build(self, keys: Sequence[BuildKey]) -> None:
        """Begin several, or wait for one. What a builder cannot finish is left to the session."""
        session = self._session
        new = [k for k in dict.fromkeys(keys) if not (self.is_building(k) or k in session.builds)]
        idle = [worker for worker in self._workers if worker not in self._busy]
        for worker, key in zip(idle, new, strict=False) if len(keys) > 1 else ():
            with self._dropped_if_lost(worker):
                reply = worker.post(BuildBinary(session.code_for(key)))
                self._busy[worker] = _Task(key, reply, time.monotonic() + session.build_timeout_s)
        # Some variants take ten times as long as others, so only a CPU waits for all.
        waits = any if session.device.type == "cpu" else all
        while waits(map(self.is_building, keys)):
            self._collect(_POLL_S)

    def _collect(self, wait_s: float) -> None:
        session, answered = self._session, answering(self._busy, wait_s)
        for worker, (key, reply, deadline) in list(self._busy.items()):
            if worker in answered or time.monotonic() > deadline:
                del self._busy[worker]
                with self._dropped_if_lost(worker):
                    try:
                        binary, info = reply(
                            session.build_timeout_s if worker in answered else _POLL_S
                        )
                        session.binaries[key] = binary
                        session.builds.setdefault(key, info)
                    except BuildError as error:
                        session.builds.setdefault(key, error)

    @contextlib.contextmanager
    def _dropped_if_lost(self, worker: Worker) -> Iterator[None]:
        try:
            yield
        except AutotuneError:
            worker.stop()
            self._workers.remove(worker)
