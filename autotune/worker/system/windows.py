"""Windows. `posix.py` says what each function is for."""

import contextlib
import ctypes
import functools
import os
import sys
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from socket import socket
    from subprocess import Popen

assert sys.platform == "win32"

INTEL_RUNTIME = Path(sys.prefix, "Library", "bin", "intelocl64.dll")
_VENDORS = r"SOFTWARE\Khronos\OpenCL\Vendors"
HOW_TO_REGISTER = (
    f"set OCL_ICD_FILENAMES={INTEL_RUNTIME}. In an administrator's shell, which ignores that, "
    f'run: reg add HKLM\\{_VENDORS} /v "{INTEL_RUNTIME}" /t REG_DWORD /d 0'
)
# An environment's own python.exe only starts this one, which would then not be our child.
PYTHON: str = getattr(sys, "_base_executable", sys.executable)

_KERNEL = ctypes.WinDLL("kernel32")
_EXTENDED_LIMITS, _EXTENDED_LIMITS_BYTES, _LIMIT_FLAGS_AT = 9, 144, 16
_KILL_ON_JOB_CLOSE = 0x2000
_NO_ERROR_BOXES = 0x8003
_LEAST_CRASH_STATUS = 0xC0000000
_CRASHES = {0xC0000005: "access violation", 0xC00000FD: "stack overflow"}
_BUSY_FILE_PATIENCE_S = 5
_COMMIT, _RESERVE, _RELEASE, _NO_ACCESS, _READ_WRITE = 0x1000, 0x2000, 0x8000, 1, 4

_Value = TypeVar("_Value")


def has_driver() -> bool:
    """A GPU's driver installs the loader, and others register themselves."""
    import winreg

    vendors = winreg.HKEY_LOCAL_MACHINE, _VENDORS
    with contextlib.suppress(OSError), winreg.OpenKey(*vendors) as key:
        if winreg.QueryInfoKey(key)[1]:
            return True
    return Path(os.environ.get("SYSTEMROOT", "C:/Windows"), "System32", "OpenCL.dll").exists()


def replace_file(new: Path, old: Path) -> None:
    _when_free(lambda: new.replace(old))


def read_file(path: Path) -> bytes:
    return _when_free(path.read_bytes)


def _when_free(use: Callable[[], _Value]) -> _Value:
    """A file cannot be replaced while anyone reads it, nor read while it is being replaced."""
    deadline = time.monotonic() + _BUSY_FILE_PATIENCE_S
    while time.monotonic() < deadline:
        with contextlib.suppress(PermissionError):
            return use()
        time.sleep(0.01)
    return use()


def host_bytes() -> int:
    status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX, which begins with its size
    _KERNEL.GlobalMemoryStatusEx(status)
    return int(status[1])


def fenced_memory(size: int, fence_bytes: int) -> Any:
    allocate, address = _KERNEL.VirtualAlloc, ctypes.c_void_p
    allocate.argtypes = address, ctypes.c_size_t, ctypes.c_ulong, ctypes.c_ulong
    allocate.restype = address
    if not (base := allocate(None, size + 2 * fence_bytes, _RESERVE, _NO_ACCESS)):
        return None
    host = (ctypes.c_uint8 * size).from_address(base + fence_bytes)
    weakref.finalize(host, _KERNEL.VirtualFree, address(base), ctypes.c_size_t(0), _RELEASE)
    if not allocate(base + fence_bytes, size, _COMMIT, _READ_WRITE):
        raise MemoryError
    return host


@contextlib.contextmanager
def as_option(folder: str) -> Iterator[str]:
    """Links need a privilege here, and all drivers take quotes."""
    path = Path(folder).as_posix()
    yield f'"{path}"' if " " in path else path


def start_child(
    command: Sequence[str], connection: "socket", environment: Mapping[str, str], log: IO[bytes]
) -> "Popen[bytes]":
    import subprocess

    process = subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=log,
        env=environment,
        creationflags=subprocess.CREATE_NEW_PROCESS_GROUP,  # Ctrl-C is for the parent
    )
    _KERNEL.AssignProcessToJobObject(_job(), ctypes.c_void_p(process._handle))  # type: ignore[attr-defined]
    assert process.stdin
    process.stdin.write(connection.share(process.pid).hex().encode() + b"\n")
    process.stdin.flush()
    return process


@functools.cache
def _job() -> ctypes.c_void_p:
    """Only this process holds it, so its members die however this process ends."""
    _KERNEL.CreateJobObjectW.restype = ctypes.c_void_p
    job = ctypes.c_void_p(_KERNEL.CreateJobObjectW(None, None))
    limits = ctypes.create_string_buffer(_EXTENDED_LIMITS_BYTES)
    ctypes.c_uint32.from_buffer(limits, _LIMIT_FLAGS_AT).value = _KILL_ON_JOB_CLOSE
    _KERNEL.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, _EXTENDED_LIMITS_BYTES)
    return job


def join_parent() -> "socket":
    import socket

    _KERNEL.SetErrorMode(_NO_ERROR_BOXES)  # crashes are routine here
    return socket.fromshare(bytes.fromhex(sys.stdin.readline()))


def kill_child(process: "Popen[bytes]") -> None:
    with contextlib.suppress(OSError):
        process.kill()


def cause_of_crash(exit_status: int) -> str | None:
    if exit_status < _LEAST_CRASH_STATUS:
        return None
    return _CRASHES.get(exit_status, f"exception {exit_status:#x}")


def after_fork(action: Callable[[], None]) -> None:
    """There is no fork."""
