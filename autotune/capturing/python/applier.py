"""Filling in stored sizes where a program passes None, and so allows any."""

import contextlib
from collections.abc import Iterator
from typing import Any

import pyopencl as cl

from autotune.cache import lookup, manage
from autotune.cache.entry import arguments_digest
from autotune.capturing.python import hooks
from autotune.errors import AutotuneError
from autotune.opencl.origin import code_of, devices_of, notes_of
from autotune.sizes import Size

_SCALARS = hooks.ArgumentNotes("_autotune_scalars", hooks.scalar_of)


@contextlib.contextmanager
def applying() -> Iterator[None]:
    """Noting arguments slows every launch, so it is done only if a stored size depends on them."""
    entries = (entry for cache in manage.read_all()[0] for entry in cache.entries)
    needed = any(entry.kind == "group-aware" and not entry.went_wrong for entry in entries)
    with (
        hooks.around_launches(with_stored_sizes),
        _SCALARS.noting() if needed else contextlib.nullcontext(),
    ):
        yield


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
                local_work_size = _stored_size(queue, kernel, global_work_size, global_work_offset)
        return enqueue(
            queue, kernel, global_work_size, local_work_size, global_work_offset, wait_for,
            g_times_l, allow_empty_ndrange,
        )  # fmt: skip

    return tuned


def _stored_size(queue: Any, kernel: Any, global_size: Any, offset: Any) -> Size | None:
    try:
        whole, device, noted = tuple(global_size), queue.device, _SCALARS.of(kernel)
        start = None if offset is None else tuple(offset)
        scalars = tuple(noted.get(index, b"unknown") for index in range(kernel.num_args))
        sizes = notes_of(kernel).setdefault(("applied", kernel.function_name, device), {})
        if (key := whole if whole in sizes else (whole, start, scalars)) not in sizes:
            if len(sizes) >= lookup.MAX_ANSWERS:
                sizes.clear()
            sizes[key] = None
            code_of(kernel)  # raises, where a lookup would warn
            arguments = arguments_digest(whole, start, scalars)
            sizes[key], depends = lookup.ask(
                kernel, device, lambda a: a.for_program(whole, arguments)
            )
            if not depends:
                sizes[whole] = sizes[key]
        if len(devices_of(kernel)) == 1:  # then the queue cannot matter
            kernel._autotune_applied = sizes
        return sizes[key]  # type: ignore[no-any-return]
    except (AutotuneError, AttributeError, TypeError, cl.Error):  # it runs as it was written
        return None
