"""Filling in stored sizes where a program passes None, and so allows any."""

import contextlib
from typing import Any

import pyopencl as cl

from autotune.cache.lookup import MAX_ANSWERS, size_for_program
from autotune.capturing.python import hooks
from autotune.errors import AutotuneError
from autotune.opencl.origin import devices_of, notes_of
from autotune.sizes import Size


def applying() -> contextlib.AbstractContextManager[None]:
    return hooks.around_launches(with_stored_sizes)


def with_stored_sizes(enqueue: hooks.Enqueue) -> hooks.Enqueue:
    def tuned(
        queue: Any, kernel: Any, global_work_size: Any, local_work_size: Any,
        global_work_offset: Any = None, wait_for: Any = None, g_times_l: bool = False,
        allow_empty_ndrange: bool = False,
    ) -> cl.Event:  # fmt: skip
        if local_work_size is None and not g_times_l:
            try:
                local_work_size = kernel._autotune_applied[global_work_size]
            except (AttributeError, KeyError, TypeError):
                local_work_size = _stored_size(queue, kernel, global_work_size)
        return enqueue(
            queue, kernel, global_work_size, local_work_size, global_work_offset, wait_for,
            g_times_l, allow_empty_ndrange,
        )  # fmt: skip

    return tuned


def _stored_size(queue: Any, kernel: Any, global_size: Any) -> Size | None:
    try:
        key, device = tuple(global_size), queue.device
        sizes = notes_of(kernel).setdefault(("applied", kernel.function_name, device), {})
        if key not in sizes:
            if len(sizes) >= MAX_ANSWERS:
                sizes.clear()
            sizes[key] = None
            sizes[key] = size_for_program(kernel, key, device)
        if len(devices_of(kernel)) == 1:  # then the queue cannot matter
            kernel._autotune_applied = sizes
        return sizes[key]  # type: ignore[no-any-return]
    except (AutotuneError, AttributeError, TypeError, cl.Error):  # it runs as it was written
        return None
