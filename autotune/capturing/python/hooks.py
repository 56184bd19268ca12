"""Where pyopencl is intercepted. Every way of launching ends in these few functions."""

import contextlib
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyopencl as cl

from autotune.opencl import private

Enqueue = Callable[..., cl.Event]


@contextlib.contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextlib.contextmanager
def around_launches(wrap: Callable[[Enqueue], Enqueue]) -> Iterator[None]:
    """Every launch inside the block goes through what `wrap` makes of pyopencl's function."""
    wrapper = wrap(private.CORE.enqueue_nd_range_kernel)
    name = "enqueue_nd_range_kernel"
    with _replaced(private.CORE, name, wrapper), _replaced(cl, name, wrapper):
        yield


class _ProfilingQueue:
    """Stands in for the class, as pyopencl's types ignore a patched `__init__`."""

    _plain: Any = cl.CommandQueue

    def __call__(self, context: Any, device: Any = None, properties: Any = 0) -> Any:
        if properties is None or isinstance(properties, int):
            properties = (properties or 0) | cl.command_queue_properties.PROFILING_ENABLE
        return self._plain(context, device, properties)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, self._plain)

    def __subclasscheck__(self, kind: type) -> bool:
        return issubclass(kind, self._plain)

    def __mro_entries__(self, _: object) -> tuple[type]:
        return (self._plain,)

    def __or__(self, other: object) -> Any:
        return self._plain | other

    __ror__ = __or__

    def __getattr__(self, name: str) -> Any:
        return getattr(self._plain, name)


def profiling_queues() -> contextlib.AbstractContextManager[None]:
    """Queues made inside the block time their commands."""
    return _replaced(cl, "CommandQueue", _ProfilingQueue())


class _Arguments:
    def __init__(self) -> None:
        self.values: dict[int, Any] = {}


def arguments_of(kernel: cl.Kernel) -> dict[int, Any]:
    """By index, those that were set while `noting_arguments` was in force."""
    noted: _Arguments = vars(kernel).get("_autotune_arguments") or _Arguments()
    return noted.values


@contextlib.contextmanager
def noting_arguments() -> Iterator[None]:
    """OpenCL has no way to read a kernel's arguments back."""
    everything = weakref.WeakSet[_Arguments]()

    def noting(name: str, pairs: Callable[..., Iterable[tuple[int, Any]]]) -> Any:
        original = getattr(cl.Kernel, name)

        def setter(kernel: cl.Kernel, *args: Any) -> None:
            original(kernel, *args)
            everything.add(noted := vars(kernel).setdefault("_autotune_arguments", _Arguments()))
            noted.values.update((index, _frozen(value)) for index, value in pairs(*args))

        return _replaced(cl.Kernel, name, setter)

    with contextlib.ExitStack() as stack:
        for name, pairs in private.ARGUMENT_SETTERS.items():
            stack.enter_context(noting(name, pairs))
        try:
            yield
        finally:
            for noted in everything:  # let go of the program's buffers
                noted.values.clear()


def _frozen(value: Any) -> Any:
    """A value is copied when it is set; the program may change its own afterwards."""
    if isinstance(value, np.ndarray | np.void):
        return value.copy()
    if isinstance(value, np.generic | cl.SVMPointer):
        return value
    try:
        return bytes(memoryview(value))
    except TypeError:  # a buffer, an image, a sampler or local memory
        return value
