"""Linux, macOS and their like."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    from socket import socket
    from subprocess import Popen

INTEL_RUNTIME = Path(sys.prefix, "lib", "libintelocl.so")  # where the `cpu` extra puts it
HOW_TO_REGISTER = f"set OCL_ICD_FILENAMES={INTEL_RUNTIME}"
PYTHON = sys.executable


def has_driver() -> bool:
    vendors = Path("/etc/OpenCL/vendors", os.environ.get("OCL_ICD_VENDORS", ""))
    return vendors.is_file() or any(vendors.glob("*.icd"))


def replace_file(new: Path, old: Path) -> None:
    new.replace(old)


def read_file(path: Path) -> bytes:
    """One that another process may be replacing."""
    return path.read_bytes()


def host_bytes() -> int:
    most = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with contextlib.suppress(OSError, ValueError):  # not in a container, or one with no limit
        most = min(most, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return most


def fenced_memory(size: int, fence_bytes: int) -> Any:
    """Bytes between inaccessible pages, or None where the address space is limited."""
    import ctypes
    import mmap

    import numpy as np

    try:
        pages = mmap.mmap(-1, size + 2 * fence_bytes, mmap.MAP_PRIVATE, prot=0)
    except OSError:
        return None
    start = np.frombuffer(pages, np.uint8).ctypes.data + fence_bytes
    access = mmap.PROT_READ | mmap.PROT_WRITE
    if ctypes.CDLL(None).mprotect(ctypes.c_void_p(start), ctypes.c_size_t(size), access):
        raise MemoryError
    host: Any = (ctypes.c_uint8 * size).from_address(start)
    host.pages = pages  # unmapped when the memory goes
    return host


@contextlib.contextmanager
def as_option(folder: str) -> Iterator[str]:
    """For `-I`. Drivers disagree on quoting, so an awkward name goes in through a link."""
    import tempfile

    if re.fullmatch(r"[\w./-]+", folder, re.ASCII):
        yield folder
        return
    with tempfile.TemporaryDirectory() as place:
        (link := Path(place, "include")).symlink_to(folder)
        yield str(link)


def start_child(
    command: Sequence[str], connection: "socket", environment: Mapping[str, str], log: IO[bytes]
) -> "Popen[bytes]":
    """Start a process that gets the other end of a connection from `join_parent`."""
    import subprocess

    return subprocess.Popen(
        [*command, str(connection.fileno())],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=log,
        pass_fds=[connection.fileno()],
        env=environment,
        start_new_session=True,
    )


def join_parent() -> "socket":
    """In the child: the connection to the parent. From now on the child dies with it."""
    import fcntl
    import resource
    import signal
    import socket
    import threading

    # Standard input is a pipe that only the parent holds, so it closes however the parent ends.
    if hasattr(fcntl, "F_SETSIG"):  # a driver that holds the GIL cannot stall this
        fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(0, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)

    def wait() -> None:
        os.read(0, 1)
        os._exit(0)

    threading.Thread(target=wait, daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # crashes are routine here
    return socket.socket(fileno=int(sys.argv[-1]))


def kill_child(process: "Popen[bytes]") -> None:
    """With any compiler that it started."""
    import signal

    with contextlib.suppress(ProcessLookupError, PermissionError):
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)


def cause_of_crash(exit_status: int) -> str | None:
    """None for a process that exited by itself."""
    import signal

    return signal.strsignal(-exit_status) if exit_status < 0 else None


def after_fork(action: Callable[[], None]) -> None:
    os.register_at_fork(after_in_child=action)
