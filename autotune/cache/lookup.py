"""Run-time answers. Nothing here builds or launches."""

import functools
import os
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import pyopencl as cl

from autotune.cache import store
from autotune.cache.entry import Entry, belongs
from autotune.cache.launches import Launches
from autotune.cache.table import Launch, Table
from autotune.errors import DeviceError, ProblemError, StorageError
from autotune.kernel.code import Source
from autotune.opencl import devices
from autotune.opencl.devices import DeviceChoice, DeviceInfo, read_limits
from autotune.opencl.origin import code_of, devices_of, notes_of
from autotune.sizes import Size, as_size
from autotune.space.limits import Limits

T = TypeVar("T")

MAX_ANSWERS = 4096  # remembered for each kernel
MAX_KERNELS = 256

# What decides the answers: the code's digest, its macros, the device and the kernel's limits.
_Subject = tuple[str, tuple[tuple[str, str], ...], DeviceInfo, Limits | None]
_Part = tuple[dict[Size, T], Callable[[Size], T]]  # answers so far, and how to find another


def best_local_size(
    kernel: cl.Kernel | Source, global_size: Any, device: DeviceChoice = None
) -> Size | None:
    """A local size that can be launched with exactly this global size, or None for the driver's.

    Raises NoSafeSizeError where even the driver's choice may give wrong output.
    """
    try:
        if device is None:
            return kernel._autotune_sizes[global_size]  # type: ignore[union-attr, no-any-return]
        return kernel._autotune_sizes_on[device][global_size]  # type: ignore[union-attr, no-any-return]
    except (AttributeError, KeyError, TypeError):
        pass
    return _look_up(kernel, global_size, device, "_autotune_sizes", lambda known: known.sizes)


def best_launch(
    kernel: cl.Kernel | Source, global_size: Any, device: DeviceChoice = None
) -> Launch:
    """The whole launch: local size, global size (padded, or from the grid) and macros."""
    try:
        if device is None:
            return kernel._autotune_launches[global_size]  # type: ignore[union-attr, no-any-return]
        return kernel._autotune_launches_on[device][global_size]  # type: ignore[union-attr, no-any-return]
    except (AttributeError, KeyError, TypeError):
        pass
    return _look_up(kernel, global_size, device, "_autotune_launches", lambda known: known.launches)


def entries_for(kernel: cl.Kernel, device: cl.Device) -> Sequence[Entry]:
    code_of(kernel)  # raises, where a lookup would warn
    with _lock:
        return _consult(_subject(kernel, device), lambda known: known.entries)


class _Known:
    """A kernel object points straight at the two dicts, so emptying them makes it ask again."""

    def __init__(self, subject: _Subject, entries: Sequence[Entry], stamp: object) -> None:
        _, macros, device, limits = subject
        self.stamp = stamp
        self.entries = [entry for entry in entries if belongs(entry, dict(macros))]
        table = Table(self.entries, dict(macros), device, limits)
        self.sizes: _Part[Size | None] = {}, lambda global_size: table.local_size(global_size)[0]
        self.launches: _Part[Launch] = {}, Launches(self.entries, dict(macros), device, table).best

    def forget(self) -> None:
        self.sizes[0].clear()
        self.launches[0].clear()


_lock = threading.RLock()
_kernels: dict[_Subject, _Known] = {}
_files: dict[Path, tuple[object, dict[str, list[Entry]]]] = {}
_warned: set[str] = set()


def _look_up(
    kernel: Any,
    global_size: Any,
    device: DeviceChoice,
    attribute: str,
    part: Callable[[_Known], _Part[T]],
) -> T:
    size = as_size(global_size, "global size")
    try:  # a list or an integer, for a size that is known
        memo = (
            getattr(kernel, attribute)
            if device is None
            else getattr(kernel, f"{attribute}_on")[device]
        )
        return memo[size]  # type: ignore[no-any-return]
    except (AttributeError, KeyError):
        pass
    with _lock:

        def ask(known: _Known) -> tuple[dict[Size, T], T]:
            answers, find = part(known)
            return answers, answers[size] if size in answers else find(size)

        answers, answer = _consult(_subject(kernel, device), ask)
        if len(answers) >= MAX_ANSWERS:
            answers.clear()
        answers[size] = answer
        if isinstance(global_size, int):
            answers[global_size] = answer  # type: ignore[index]
        # A Source is read again each time, since its file may change.
        if device is None and not isinstance(kernel, Source):
            setattr(kernel, attribute, answers)
        elif not isinstance(kernel, Source):
            vars(kernel).setdefault(f"{attribute}_on", {})[device] = answers
        return answer


def _consult(subject: _Subject, ask: Callable[[_Known], T]) -> T:
    try:
        return ask(_known(subject))
    except ValueError as error:  # a list of sizes is parsed only now
        path = _path(subject[2], store.cache_dir())
        _warn_once(str(store.damaged(path, error)))
        _files[path] = _files[path][0], {}
        _forget_kernels()
        return ask(_known(subject))


def _subject(kernel: Any, choice: DeviceChoice) -> _Subject:
    if not isinstance(kernel, cl.Kernel):
        code = code_of(kernel)
        info = _select(choice, os.environ.get("PYOPENCL_CTX"))[0]
        return *code.identity, info, None
    subjects: dict[DeviceChoice, _Subject] = notes_of(kernel).setdefault(kernel.function_name, {})
    if choice not in subjects:
        info, device = _device_of(kernel, choice)
        # The figure for local memory includes whatever arguments happen to be set.
        limits = replace(read_limits(kernel, device), kernel_local_bytes=0)
        try:
            code = code_of(kernel)
            subjects[choice] = *code.identity, info, limits
        except ProblemError as error:
            _warn_once(f"{error} Until then it counts as untuned.")
            subjects[choice] = "", (), info, limits
    return subjects[choice]


def _device_of(kernel: cl.Kernel, choice: DeviceChoice) -> tuple[DeviceInfo, cl.Device]:
    own = devices_of(kernel)
    if choice is not None:
        info, device = _select(choice, None)
        if device not in own:
            raise DeviceError(f"The kernel was not built for {info.name}. Leave `device` out.")
        return info, device
    if len({devices.describe(device) for device in own}) > 1:
        raise DeviceError("The kernel was built for several devices. Pass the queue's as `device`.")
    return devices.describe(own[0]), own[0]


@functools.lru_cache(64)
def _select(choice: DeviceChoice, pyopencl_ctx: str | None) -> tuple[DeviceInfo, cl.Device]:
    if isinstance(choice, cl.Device):
        return devices.describe(choice), choice
    return devices.select(choice, pyopencl_ctx)


@functools.lru_cache(64)
def _path(device: DeviceInfo, folder: Path) -> Path:
    return folder / store.DeviceCache(device.name, device.platform).file_name


def _known(subject: _Subject) -> _Known:
    path = _path(subject[2], store.cache_dir())
    try:
        status = path.stat()
        stamp: object = path, status.st_ino, status.st_mtime_ns, status.st_size
    except OSError:
        stamp = path
    known = _kernels.get(subject)
    if known and known.stamp == stamp:
        return known
    if known or len(_kernels) >= MAX_KERNELS:
        _forget_kernels()
    if path not in _files or _files[path][0] != stamp:
        _files[path] = stamp, _read(path)
    _kernels[subject] = known = _Known(subject, _files[path][1].get(subject[0], ()), stamp)
    return known


def _read(path: Path) -> dict[str, list[Entry]]:
    by_code: dict[str, list[Entry]] = {}
    try:
        cache = store.read(path)
    except StorageError as error:
        _warn_once(f"{error} Until then its kernels count as untuned.")
        return by_code
    for entry in cache.entries if cache else ():
        by_code.setdefault(entry.code, []).append(entry)
    return by_code


def _warn_once(message: str) -> None:
    if message not in _warned:
        _warned.add(message)
        warnings.warn(message, RuntimeWarning, stacklevel=6)


def _forget_kernels() -> None:
    for known in _kernels.values():
        known.forget()
    _kernels.clear()


def _forget_all() -> None:
    with _lock:
        _forget_kernels()
        _files.clear()


store.on_change.append(_forget_all)
