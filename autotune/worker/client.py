"""Starting, reusing and replacing worker processes."""

import atexit
import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyopencl as cl

from autotune.errors import AutotuneError, DeviceError
from autotune.opencl.arguments import Array
from autotune.opencl.devices import DeviceChoice, DeviceInfo, portable
from autotune.worker.channel import Channel
from autotune.worker.workspace import DriverError

PATIENCE_S = 120.0  # for anything but a launch or a build

# Not multiprocessing, which would import the caller's script a second time. Loading the drivers
# takes as long as importing NumPy, so the two overlap.
_BOOT = """
import ctypes, sys, threading
load = ctypes.CDLL(sys.argv[2]).clGetPlatformIDs
drivers = threading.Thread(target=load, args=(0, None, ctypes.byref(ctypes.c_uint())))
drivers.start()
from autotune.worker.server import main
drivers.join()
main()
"""


class WorkerLost(DeviceError):
    """The worker crashed, hung or can no longer be trusted, and has been stopped."""

    def __init__(self, reason: str, timed_out: bool = False, in_build: bool = False) -> None:
        super().__init__(f"The device failed: {reason}. Try `autotune devices --check`.")
        self.reason, self.timed_out, self.in_build = reason, timed_out, in_build


class Worker:
    """A handle that outlives its process: after `stop`, the next call starts another."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._unread = 0

    def post(self, method: str, *args: object) -> None:
        """Ask without waiting. Any error surfaces in the next `call`."""
        if not self._process:
            self._start()
        with self._guarded(PATIENCE_S):
            self._channel.send((method, args))
        self._unread += 1

    def call(
        self, method: str, *args: object, data: Array | None = None, timeout_s: float = PATIENCE_S
    ) -> Any:
        self.last_reply()
        self.post(method, *args)
        if data is not None:
            with self._guarded(timeout_s + data.nbytes / 2e7):
                self._channel.connection.sendall(data.data)
        return self.last_reply(timeout_s)

    def last_reply(self, timeout_s: float = PATIENCE_S) -> Any:
        """Wait for all that was posted."""
        reply = None
        while self._unread:
            reply = self._reply(timeout_s)
        return reply

    def _reply(self, timeout_s: float) -> Any:
        with self._guarded(timeout_s):
            reply = self._channel.receive()
        self._unread -= 1
        if isinstance(reply, DriverError):  # the context may be poisoned
            self.stop()
            raise WorkerLost(str(reply))
        if isinstance(reply, Exception):
            raise reply
        return reply

    def open(self, device: DeviceChoice) -> DeviceInfo:
        """Choose the device. Its context is made while the caller goes on."""
        request = "select", portable(device), os.environ.get("PYOPENCL_CTX")
        try:
            info: DeviceInfo = self.call(*request)
        except WorkerLost:  # it may have been dying of the last problem
            info = self.call(*request)
        self.post("connect")
        return info

    def reset(self) -> None:
        """Free a problem's memory, and be ready for the next."""
        if self._process:
            try:
                self.call("clear")
            except AutotuneError:
                self.stop()

    def stop(self, wait: bool = True) -> None:
        if process := self._process:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)  # with any compiler that it started
            self.abandon()
            if wait:  # until then it holds its device memory
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(10)

    def abandon(self) -> None:
        if self._process:
            self._files.close()
        self._process, self._unread = None, 0

    def revive(self) -> None:
        """Make sure of a process, and forget one that died while idle."""
        if self._process and self._process.poll() is not None:
            self.stop()
        if not self._process:
            self._start()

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
        }
        command = [sys.executable, "-PWignore", "-c", _BOOT, str(theirs.fileno()), cl._cl.__file__]
        with theirs:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                env=environment,
                start_new_session=True,
            )
        assert self._process.stdin
        self._files.enter_context(self._process.stdin)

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
        assert self._process
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        code = self._process.returncode or 0
        if code < 0:
            return f"the worker died ({signal.strsignal(-code)})"
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 300))
        last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return f"the worker exited with status {code} ({last_words})"


_idle: list[Worker] = []
_everyone: list[Worker] = []


@contextlib.contextmanager
def lease() -> Iterator[Worker]:
    """A running worker. It is kept for the next problem, which then starts at no cost."""
    try:
        worker = _idle.pop()
    except IndexError:
        _everyone.append(worker := Worker())
    try:
        worker.revive()
        yield worker
    finally:
        _idle.append(worker)


@atexit.register
def shutdown() -> None:
    """Stop the idle workers, which frees their contexts. Tuning starts new ones as needed."""
    for worker in list(_idle):
        worker.stop(wait=False)


def _after_fork() -> None:
    """A forked child must neither share the workers nor keep them alive."""
    for worker in _everyone:
        worker.abandon()


os.register_at_fork(after_in_child=_after_fork)
