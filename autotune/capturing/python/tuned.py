"""`autotune.tuned`: a kernel that finds its own local size."""

import contextlib
import operator
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from autotune.cache import lookup, store
from autotune.cache.lookup import Folder
from autotune.capturing.python.copying import launch_sizes
from autotune.capturing.python.planner import Call, CallPlan, Planner
from autotune.capturing.python.spans import note_span
from autotune.errors import ProblemError
from autotune.opencl.origin import devices_of
from autotune.space.split import Part

_everyone, _everyone_lock = weakref.WeakSet["_Plans"](), threading.Lock()


def tuned(
    kernel: cl.Kernel, budget: float = 1.0, cache: Folder = None, **fields: Any
) -> Callable[..., cl.Event]:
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
    plans = _Plans(Planner(kernel, budget, cache, fields), len(devices_of(kernel)) == 1)
    known, has_one_device = plans.known, plans.has_one_device
    # Setting the arguments and launching must be one step, for all who share the kernel.
    lock = vars(kernel).setdefault("_autotune_lock", threading.RLock())
    acquire, release = lock.acquire, lock.release

    # Every step here is felt: an object's `__call__` or a `with` would each add a tenth.
    def launch(queue: Any, global_size: Any, local_size: Any, *args: Any, **how: Any) -> cl.Event:
        acquire()
        try:
            try:
                plan = known[global_size, local_size, has_one_device or queue.device]
                if type(plan) is not tuple:
                    plan = plan[plan.key(args, how.get("global_offset"))]
            except (LookupError, TypeError, AttributeError):
                plan = None
            if plan is None or "g_times_l" in how:
                global_size, local_size, plan = plans.find(
                    queue, global_size, local_size, args, how
                )
            whole, local, edges = plan
            try:
                event = kernel(queue, whole, local, *args, **how)
            except cl.Error:  # the caller gets only the errors of its own launch
                return kernel(queue, global_size, local_size, *args, **how)
            return _launch_edges(kernel, edges, queue, how, event) if edges else event
        finally:
            release()

    for name in ("function_name", "num_args", "get_work_group_info", "set_scalar_arg_dtypes"):
        setattr(launch, name, getattr(kernel, name))
    return launch


def _launch_edges(
    kernel: cl.Kernel, edges: Sequence[Part], queue: Any, how: dict[str, Any], first: cl.Event
) -> cl.Event:
    """Each waits for the part before, whatever the queue."""
    last, offset = first, how.get("global_offset")
    for whole, local, start in edges:
        shifted = start if offset is None else tuple(map(operator.add, start, offset))
        try:
            last = cl.enqueue_nd_range_kernel(queue, kernel, whole, local, shifted, [last])
        except cl.Error:  # the other parts have run, so this one must too
            last = cl.enqueue_nd_range_kernel(queue, kernel, whole, None, shifted, [last])
    if queue.properties & cl.command_queue_properties.PROFILING_ENABLE:
        note_span(first, last)
    return last


class _ByScalars(dict[object, CallPlan]):
    """The plans for one global size of a kernel whose scalars decide."""

    def __init__(self, args: Sequence[Any]) -> None:
        others = cl.MemoryObjectHolder, cl.Sampler, cl.SVMPointer, cl.LocalMemory, type(None)
        scalars = [index for index, arg in enumerate(args) if not isinstance(arg, others)]
        self._records = [i for i in scalars if isinstance(args[i], np.ndarray | np.void)]
        self._scalars = [index for index in scalars if index not in self._records]
        self._locals = [index for index, arg in enumerate(args) if isinstance(arg, cl.LocalMemory)]

    def key(self, args: Sequence[Any], offset: Any) -> object:
        values = [offset]
        for index in self._scalars:
            values.append(args[index])
        for index in self._records:  # vectors and structs
            values.append(args[index].tobytes())
        for index in self._locals:
            values.append(args[index].size)
        return tuple(values)


class _Plans:
    """The planner's answers, until the cache changes."""

    def __init__(self, planner: Planner, has_one_device: bool) -> None:
        self._planner, self.has_one_device = planner, has_one_device
        self.known: dict[object, Any] = {}
        with _everyone_lock:
            _everyone.add(self)

    def find(
        self,
        queue: Any,
        global_size: Any,
        local_size: Any,
        args: Sequence[Any],
        how: dict[str, Any],
    ) -> tuple[Any, Any, CallPlan]:
        """For a launch that is new, or is written with lists or `g_times_l`.

        Returns the plain form of its sizes too, and brings `how` into line with them.
        """
        try:
            given = how.get("global_offset"), how.get("g_times_l", False)
            whole, local, offset = launch_sizes(global_size, local_size, *given)
        except ProblemError:  # an empty or malformed launch is pyopencl's to deal with
            return global_size, local_size, (global_size, local_size, ())
        how.pop("g_times_l", None)
        key = whole, local, self.has_one_device or queue.device
        with contextlib.suppress(LookupError, TypeError, AttributeError):
            known = self.known[key]
            plan = known if type(known) is tuple else known[known.key(args, offset)]
            return whole, local, plan
        how["wait_for"] = list(how.get("wait_for") or ())
        answer = self._planner.answer(Call(queue, whole, local, offset, args, how["wait_for"]))
        if answer.lasts and answer.by_scalars:
            by_scalars = self.known.get(key) or _ByScalars(args)
            _keep(by_scalars, by_scalars.key(args, offset), answer.plan)
            _keep(self.known, key, by_scalars)
        elif answer.lasts:
            _keep(self.known, key, answer.plan)
        return whole, local, answer.plan


def _keep(memo: dict[object, Any], key: object, value: object) -> None:
    if len(memo) >= lookup.MAX_ANSWERS:
        memo.clear()
    with contextlib.suppress(TypeError):  # such as a bytearray
        memo[key] = value


def _forget_plans() -> None:
    with _everyone_lock:
        for each in _everyone:
            each.known.clear()


store.on_change.append(_forget_plans)
