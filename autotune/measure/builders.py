"""Compiling several variants at once on spare cores.

Drivers compile one program at a time in a process, so each builder is a worker of its own.
Builds and timings take turns, so no build disturbs a timing.
"""

import contextlib
import math
import os
from collections.abc import Iterator, Sequence

from autotune.errors import AutotuneError, BuildError
from autotune.worker.client import Worker, WorkerLost, lease
from autotune.worker.session import Session
from autotune.worker.workspace import BuildKey

MAX_BUILDERS = 6  # each holds a context, which costs about half a gigabyte on a GPU


class Builders(contextlib.ExitStack):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        variants = math.prod(map(len, session.problem.parameters.values()))
        wanted = MAX_BUILDERS if session.problem.defines else variants // 4
        count = min(wanted, (cores or 1) // 2, MAX_BUILDERS)
        self._workers: list[Worker] = []
        for _ in range(count if count > 1 else 0):
            worker = self.enter_context(lease())
            self.callback(worker.stop, wait=False)
            worker.post("select", session.device, None)
            worker.post("connect")
            self._workers.append(worker)

    @property
    def count(self) -> int:
        return len(self._workers) or 1

    def build(self, keys: Sequence[BuildKey]) -> Iterator[BuildKey]:
        """Yields each as it is ready. One that a builder cannot finish is left to the session."""
        session = self._session
        new = [key for key in dict.fromkeys(keys) if key not in session.builds]
        jobs = list(zip(self._workers, new, strict=False)) if len(new) > 1 else []
        for worker, key in jobs:
            with contextlib.suppress(AutotuneError):  # then it has no reply, below
                worker.post("compile", session.code_for(key))
        for worker, key in jobs:
            try:
                if not (reply := worker.last_reply(session.build_timeout_s)):
                    raise WorkerLost("it died while idle")
                session.binaries[key], session.builds[key] = reply
            except BuildError as error:
                session.builds[key] = error
            except AutotuneError:
                worker.stop()
                self._workers.remove(worker)
            yield key  # for the session to load while the others are still compiling
        yield from keys[:1]
