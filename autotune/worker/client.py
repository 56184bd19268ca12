"""The tuner's end of one worker process."""

import contextlib
import os
import select
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from autotune.errors import AutotuneError, DeviceError, DriverError
from autotune.opencl import private
from autotune.opencl.arguments import Array
from autotune.opencl.devices import DeviceChoice, DeviceInfo, portable
from autotune.worker import system
from autotune.worker.channel import Channel
from autotune.worker.requests import Clear, Connect, FindDevice, Reply, Request

_TIMEOUT_S = 120.0  # for anything but a launch or a build

# Not multiprocessing, which would import the caller's script a second time. Loading the drivers
# takes as long as importing NumPy, so the two overlap.
_BOOT = """
import ctypes, sys, threading
load = ctypes.CDLL(sys.argv[1]).clGetPlatformIDs
drivers = threading.Thread(target=load, args=(0, None, ctypes.byref(ctypes.c_uint())))
drivers.start()
from autotune.worker.server import main
drivers.join()
main()
"""


class WorkerLost(DeviceError):
    """The worker crashed, hung or can no longer be trusted."""

    def __init__(self, reason: str, timed_out: bool = False, in_build: bool = False) -> None:
        super().__init__(f"The device failed: {reason}. Try `autotune devices --check`.")
        self.reason, self.timed_out, self.in_build = reason, timed_out, in_build


class Worker:
    """A handle that outlives its process: after `stop`, the next request starts another."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self._unread = 0

    def ask(
        self, request: Request[Reply], timeout_s: float = _TIMEOUT_S, data: Array | None = None
    ) -> Reply:
        """Send a request, and `data` after it, and wait for the reply."""
        self._last_reply(_TIMEOUT_S)
        reply = self.post(request)
        if data is not None:
            with self._guarded(timeout_s + data.nbytes / 2e7):
                self._channel.connection.sendall(data.data)
        return reply(timeout_s)

    def post(self, request: Request[Reply]) -> Callable[[float], Reply]:
        """Send without waiting. The function returned waits for the reply, up to some seconds.

        If nobody calls it, any error surfaces in the next `ask`.
        """
        if not self.process:
            self._start()
        with self._guarded(_TIMEOUT_S):
            self._channel.send(request)
        self._unread += 1
        return self._last_reply

    def skip_earlier_reply(self) -> bool:
        """Read the next reply if it is not to the last request, and say whether it was read."""
        if is_earlier := self._unread > 1:
            self._next_reply(_TIMEOUT_S)
        return is_earlier

    def open(self, device: DeviceChoice) -> DeviceInfo:
        """Choose the device. Its context is made while the caller goes on."""
        request = FindDevice(portable(device), os.environ.get("PYOPENCL_CTX"))
        try:
            info = self.ask(request)
        except WorkerLost:  # it may have been dying of the last problem
            info = self.ask(request)
        self.post(Connect(info))
        return info

    def reset(self) -> None:
        """Free a problem's memory, and be ready for the next."""
        if self.process:
            try:
                self.ask(Clear())
            except AutotuneError:
                self.stop()

    def stop(self, wait: bool = True) -> None:
        if process := self.process:
            system.kill_child(process)
            self.abandon()
            if wait:  # until then it holds its device memory
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(10)

    def abandon(self) -> None:
        """Let go of the process without touching it."""
        if self.process:
            self._files.close()
        self.process, self._unread = None, 0

    def revive(self) -> None:
        """Make sure of a process, and forget one that died while idle."""
        if self.process and self.process.poll() is not None:
            self.stop()
        if not self.process:
            self._start()

    def _last_reply(self, timeout_s: float) -> Any:
        """Wait for all that was posted."""
        reply = None
        while self._unread:
            reply = self._next_reply(timeout_s)
        return reply

    def _next_reply(self, timeout_s: float) -> Any:
        with self._guarded(timeout_s):
            reply = self._channel.receive()
        self._unread -= 1
        if isinstance(reply, DriverError):  # the context may be poisoned
            self.stop()
            raise WorkerLost(str(reply))
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _start(self) -> None:
        self._files = contextlib.ExitStack()
        ours, theirs = socket.socketpair()
        self._channel = Channel(self._files.enter_context(ours))
        self._log = self._files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        home = str(Path(__file__).parents[2])
        paths = [path for path in sys.path[1:] if path] + [home]
        environment = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join([home, *paths] if home not in sys.path[1:] else paths),
            "OPENBLAS_NUM_THREADS": "1",
            "OPENBLAS_MAIN_FREE": "1",  # or NumPy sets it while the drivers read the environment
            "PYOPENCL_BUILD_OPTIONS": "",  # already part of the code's options
            "PYOPENCL_NO_CACHE": "1",
            "AUTOTUNE_LAYER": "",  # under `autotune run`, which must not change what is measured
        }
        if not environment.get("OCL_ICD_FILENAMES"):  # empty, it corrupts some loaders' heap
            environment.pop("OCL_ICD_FILENAMES", None)
        command = [system.PYTHON, "-PWignore", "-c", _BOOT, private.loader()]
        with theirs:
            self.process = system.start_child(command, theirs, environment, self._log)
        assert self.process.stdin
        self._files.enter_context(self.process.stdin)

    @contextlib.contextmanager
    def _guarded(self, timeout_s: float) -> Iterator[None]:
        try:
            self._channel.connection.settimeout(min(timeout_s, 1e8))
            yield
        except TimeoutError:
            self.stop()
            raise WorkerLost(f"no answer within {timeout_s:.1f} s", timed_out=True) from None
        except (EOFError, ConnectionError):
            reason = self._cause_of_death()
            self.stop()
            raise WorkerLost(reason) from None
        except BaseException:  # Ctrl-C leaves the conversation in the middle
            self.stop()
            raise

    def _cause_of_death(self) -> str:
        assert self.process
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        status = self.process.returncode or 0
        if cause := system.cause_of_crash(status):
            return f"the worker died ({cause})"
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 300))
        last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return f"the worker exited with status {status} ({last_words})"


def answering(workers: Collection[Worker], wait_s: float) -> list[Worker]:
    """Those that have sent a reply, or that have died."""
    by_socket = {worker._channel.connection: worker for worker in workers}
    return (
        [by_socket[each] for each in select.select(by_socket, [], [], wait_s)[0]] if workers else []
    )
