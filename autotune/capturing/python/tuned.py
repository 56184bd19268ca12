"""`autotune.tuned`: a kernel that finds its own local size."""

import contextlib
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import pyopencl as cl

from autotune.cache import lookup, store
from autotune.cache.lookup import Folder
from autotune.capturing.python.copying import launch_sizes
from autotune.capturing.python.planner import Launch, Plan, Planner
from autotune.capturing.python.spans import note_span
from autotune.errors import ProblemError
from autotune.opencl.origin import devices_of

_everyone, _everyone_lock = weakref.WeakSet["Tuned"](), threading.Lock()


def tuned(kernel: cl.Kernel, budget: float = 1.0, cache: Folder = None, **fields: Any) -> "Tuned":
    """A stand-in for the kernel, called just like it, that launches with the fastest safe size.

    Where the cache has nothing near a launch's global size, that call first tunes copies of its
    arguments, with `budget` seconds for the search, and stores the result. A budget of 0 only looks
    up, and the environment variable AUTOTUNE_BUDGET overrides it. If tuning fails, launches run as
    written after one warning.

    `cache` is a folder of your own, which is read besides the user's and stored in if possible.
    `fields` are those of a Problem: `reference`, `observe`, `rtol`, `atol`, `where`, `local_sizes`,
    `pad` and `split`.
    """
    if not isinstance(kernel, cl.Kernel):
        raise ProblemError(f"`tuned` needs a pyopencl.Kernel, but got {type(kernel).__name__}.")
    return Tuned(kernel, Planner(kernel, budget, cache, fields))


class _ByScalars(dict[object, Plan]):
    """The plans for one global size of a kernel whose scalars decide."""

    def __init__(self, args: Sequence[Any]) -> None:
        others = cl.MemoryObjectHolder, cl.Sampler, cl.SVMPointer, cl.LocalMemory, type(None)
        self._scalars = [index for index, arg in enumerate(args) if not isinstance(arg, others)]
        self._locals = [index for index, arg in enumerate(args) if isinstance(arg, cl.LocalMemory)]

    def key(self, args: Sequence[Any], offset: Any) -> object:
        values = [offset]
        for index in self._scalars:
            values.append(args[index])
        for index in self._locals:
            values.append(args[index].size)
        return tuple(values)


class Tuned:
    """Any thread may call it. Attributes such as `function_name` are the kernel's."""

    def __init__(self, kernel: cl.Kernel, planner: Planner) -> None:
        self.kernel, self._planner = kernel, planner
        # Setting the arguments and launching must be one step, for all who share the kernel.
        self._lock = vars(kernel).setdefault("_autotune_lock", threading.RLock())
        self._has_one_device = len(devices_of(kernel)) == 1
        self._plans: dict[object, Any] = {}
        with _everyone_lock:
            _everyone.add(self)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "kernel"), name)

    def __call__(
        self,
        queue: cl.CommandQueue,
        global_size: Any,
        local_size: Any,
        *args: Any,
        global_offset: Any = None,
        g_times_l: bool = False,
        allow_empty_ndrange: bool = False,
        wait_for: Any = None,
    ) -> cl.Event:
        """Returns one event, also for a split launch."""
        kernel, device = self.kernel, self._has_one_device or queue.device
        with self._lock:
            try:
                plan = self._plans[global_size, local_size, device, g_times_l]
                if type(plan) is _ByScalars:
                    plan = plan[plan.key(args, global_offset)]
            except (LookupError, TypeError, AttributeError):
                sizes, wait_for = (global_size, local_size, global_offset), [*(wait_for or ())]
                plan = self._plan(queue, sizes, g_times_l, args, wait_for)
            if plan:
                whole, local, _ = plan[0]
                try:
                    if global_offset is None and wait_for is None:  # keywords cost 0.2 µs
                        event = kernel(queue, whole, local, *args)
                    else:
                        wait_for = [*(wait_for or ())]
                        event = kernel(
                            queue,
                            whole,
                            local,
                            *args,
                            global_offset=global_offset,
                            wait_for=wait_for,
                        )
                except cl.Error:  # the caller gets only the errors of its own launch
                    pass
                else:
                    return (
                        event if len(plan) == 1 else self._finish(plan, queue, global_offset, event)
                    )
            return kernel(
                queue, global_size, local_size, *args, global_offset=global_offset,
                g_times_l=g_times_l, allow_empty_ndrange=allow_empty_ndrange, wait_for=wait_for,
            )  # fmt: skip

    def _finish(self, plan: Plan, queue: Any, offset: Any, first: cl.Event) -> cl.Event:
        """The edges of a split launch. Each waits for the part before, whatever the queue."""
        last, start = first, (0, 0, 0) if offset is None else offset
        for whole, local, own in plan[1:]:
            shifted = tuple(a + b for a, b in zip(own, start, strict=False))
            last = cl.enqueue_nd_range_kernel(queue, self.kernel, whole, local, shifted, [last])
        if queue.properties & cl.command_queue_properties.PROFILING_ENABLE:
            note_span(first, last)
        return last

    def _plan(
        self, queue: Any, sizes: Any, g_times_l: bool, args: Sequence[Any], wait_for: list[cl.Event]
    ) -> Plan:
        """For a new launch, or one written with lists. It may add to `wait_for`."""
        try:
            whole, local, offset = launch_sizes(sizes[0], sizes[1], sizes[2], g_times_l)
        except ProblemError:  # an empty or malformed launch is pyopencl's to deal with
            return ()
        given = tuple(size if size is None else tuple(size) for size in sizes)
        key = *given[:2], self._has_one_device or queue.device, g_times_l
        known = self._plans.get(key)
        with contextlib.suppress(LookupError, TypeError, AttributeError):
            if known is not None:
                return known[known.key(args, given[2])] if type(known) is _ByScalars else known
        answer = self._planner.answer(Launch(queue, whole, local, offset, args, wait_for))
        if answer.lasts:
            plans: dict[object, Any] = self._plans
            if answer.by_scalars:
                plans = scalars = plans.setdefault(key, _ByScalars(args))
                key = scalars.key(args, given[2])
            if len(plans) >= lookup.MAX_ANSWERS:
                plans.clear()
            with contextlib.suppress(TypeError):  # a struct, which cannot be a key
                plans[key] = answer.plan
        return answer.plan


def _forget_plans() -> None:
    with _everyone_lock:
        for each in _everyone:
            each._plans.clear()


store.on_change.append(_forget_plans)
