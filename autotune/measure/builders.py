"""Compiling several variants at once on spare cores.

Drivers compile one program at a time in a process, so each builder is a worker of its own.
Builds and timings take turns, so no build disturbs a timing.
"""

import contextlib
import math
from collections.abc import Iterator, Sequence

from autotune.errors import AutotuneError, BuildError
from autotune.worker import system
from autotune.worker.client import Worker
from autotune.worker.pool import lease
from autotune.worker.requests import BuildBinary, Connect
from autotune.worker.session import Session
from autotune.worker.workspace import BuildKey

MAX_BUILDERS = 6  # each holds a context, which costs about half a gigabyte on a GPU


class Builders(contextlib.ExitStack):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        variants = math.prod(map(len, session.problem.parameters.values()))
        wanted = MAX_BUILDERS if session.problem.defines else variants // 4
        count = min(wanted, system.usable_cores() // 2, MAX_BUILDERS)
        self._workers: list[Worker] = []
        for _ in range(count if count > 1 else 0):
            worker = self.enter_context(lease())
            self.callback(worker.stop, wait=False)
            worker.post(Connect(session.device))
            self._workers.append(worker)

    @property
    def count(self) -> int:
        return len(self._workers) or 1

    def build(self, keys: Sequence[BuildKey]) -> Iterator[BuildKey]:
        """Yields each as it is ready. One that a builder cannot finish is left to the session."""
        session = self._session
        new = [key for key in dict.fromkeys(keys) if key not in session.builds]
        pending = []
        for worker, key in list(zip(self._workers, new, strict=False)) if len(new) > 1 else ():
            with self._dropped_if_lost(worker):
                pending.append((worker, key, worker.post(BuildBinary(session.code_for(key)))))
        for worker, key, reply in pending:
            with self._dropped_if_lost(worker):
                try:
                    session.binaries[key], session.builds[key] = reply(session.build_timeout_s)
                except BuildError as error:
                    session.builds[key] = error
            yield key  # for the session to load while the others are still compiling
        yield from keys[:1]

    @contextlib.contextmanager
    def _dropped_if_lost(self, worker: Worker) -> Iterator[None]:
        try:
            yield
        except AutotuneError:
            worker.stop()
            self._workers.remove(worker)
