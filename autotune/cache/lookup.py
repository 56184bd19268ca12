"""Run-time answers. Nothing here builds or launches.

A repeated question is one read of a dict that hangs on the kernel object. The dict belongs to the
kernel's `Answers`, and is emptied when the cache changes.
"""

import functools
import os
import threading
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar

import pyopencl as cl

from autotune.cache import store
from autotune.cache.answers import Answers, Launch
from autotune.cache.snapshot import Snapshot, Subject, warn_once
from autotune.errors import DeviceError, ProblemError
from autotune.kernel.code import Code, Source
from autotune.opencl import devices
from autotune.opencl.devices import DeviceChoice, DeviceInfo, limits_in_use
from autotune.opencl.origin import code_of, devices_of, notes_of
from autotune.sizes import Size, as_size

T = TypeVar("T")

MAX_ANSWERS = 4096  # remembered for each kernel

Folder = str | os.PathLike[str] | None

_lock = threading.RLock()
_snapshots: dict[Path | None, Snapshot] = {}  # by a library's own folder


def best_local_size(
    kernel: cl.Kernel | Source,
    global_size: Any,
    device: DeviceChoice = None,
    default: Any = None,
    cache: Folder = None,
) -> Size | None:
    """A local size that can be launched with exactly this global size, or None for the driver's.

    `device` is needed only for a Source, or a kernel built for several. `default` is a size that
    you know to be right, for where the cache has no answer. `cache` is a folder of your own, which
    is read besides the user's. Raises NoSafeSizeError where even the driver's choice may give
    wrong output.
    """
    try:
        if device is None and default is None and cache is None:
            return kernel._autotune_sizes[global_size]  # type: ignore[union-attr, no-any-return]
        return kernel._autotune_sizes_with[device, default, cache][global_size]  # type: ignore[union-attr, no-any-return]
    except (AttributeError, KeyError, TypeError):
        pass
    if not (isinstance(global_size, Hashable) and isinstance(default, Hashable)):
        whole, default = _as_sizes(global_size, default)
        return best_local_size(kernel, whole, device, default, cache)
    how = device, default, cache
    return _look_up(kernel, global_size, how, "_autotune_sizes", Answers.local_size)


def best_launch(
    kernel: cl.Kernel | Source,
    global_size: Any,
    device: DeviceChoice = None,
    default: Any = None,
    cache: Folder = None,
) -> Launch:
    """The whole launch: local size, global size (padded, or from the grid) and macros.

    Takes and raises the same as `best_local_size`.
    """
    try:
        if device is None and default is None and cache is None:
            return kernel._autotune_launches[global_size]  # type: ignore[union-attr, no-any-return]
        return kernel._autotune_launches_with[device, default, cache][global_size]  # type: ignore[union-attr, no-any-return]
    except (AttributeError, KeyError, TypeError):
        pass
    if not (isinstance(global_size, Hashable) and isinstance(default, Hashable)):
        whole, default = _as_sizes(global_size, default)
        return best_launch(kernel, whole, device, default, cache)
    how = device, default, cache
    return _look_up(kernel, global_size, how, "_autotune_launches", Answers.launch)


def ask(subject: Subject, question: Callable[[Answers], T], cache: Folder = None) -> T:
    """Put any question to a kernel's answers."""
    folder = None if cache is None else Path(cache).absolute()
    with _lock:
        if folder not in _snapshots:
            _snapshots[folder] = Snapshot(folder)
        return _snapshots[folder].ask(subject, question)


def _look_up(
    kernel: Any,
    global_size: Any,
    how: tuple[DeviceChoice, Any, Folder],
    attribute: str,
    question: Callable[[Answers, Size, Size | None], T],
) -> T:
    device, given_default, cache = how
    size, default = _as_sizes(global_size, given_default)
    key = global_size if isinstance(global_size, int) else size

    def remember(answers: Answers) -> T:
        memo: dict[Any, T] = answers.memos[attribute, default]
        if key not in memo:
            if len(memo) >= MAX_ANSWERS:
                memo.clear()
            memo[key] = question(answers, size, default)
        if isinstance(kernel, Source):  # read again each time, since its file may change
            pass
        elif how == (None, None, None):
            setattr(kernel, attribute, memo)
        else:
            vars(kernel).setdefault(f"{attribute}_with", {})[how] = memo
        return memo[key]

    with _lock:
        return ask(subject_of(kernel, device), remember, cache)


def _as_sizes(global_size: Any, default: Any) -> tuple[Size, Size | None]:
    whole = as_size(global_size, "global size")
    size = None if default is None else as_size(default, "default size")
    if size and len(size) != len(whole):
        raise ProblemError(f"The default size needs {len(whole)} sides, but got {size}.")
    return whole, size


def subject_of(kernel: Any, choice: DeviceChoice) -> Subject:
    if not isinstance(kernel, cl.Kernel):
        return Subject(code_of(kernel), _select(choice, os.environ.get("PYOPENCL_CTX"))[0], None)
    # `program.name` makes a new kernel object each time, for the same code.
    subjects: dict[DeviceChoice, Subject] = notes_of(kernel).setdefault(kernel.function_name, {})
    if choice not in subjects:
        info, device = _device_of(kernel, choice)
        limits = limits_in_use(kernel, device)
        try:
            subjects[choice] = Subject(code_of(kernel), info, limits)
        except ProblemError as error:
            warn_once(f"{error} Until then it counts as untuned.")
            subjects[choice] = Subject(Code(""), info, limits)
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


def _forget() -> None:
    with _lock:
        for snapshot in _snapshots.values():
            snapshot.forget()


store.on_change.append(_forget)
