"""Where pyopencl is intercepted. Every way of launching ends in these few functions."""

import contextlib
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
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


class _Noted:
    def __init__(self) -> None:
        self.values: dict[int, Any] = {}


class ArgumentNotes:
    """OpenCL has no way to read a kernel's arguments back, so they are noted as they are set."""

    def __init__(self, attribute: str, convert: Callable[[Any], Any]) -> None:
        """What `convert` makes of each value is kept on the kernel, under `attribute`."""
        self._attribute, self._convert = attribute, convert

    def of(self, kernel: cl.Kernel) -> dict[int, Any]:
        """By index, those that were set while `noting` was in force."""
        noted: _Noted = vars(kernel).get(self._attribute) or _Noted()
        return noted.values

    @contextlib.contextmanager
    def noting(self) -> Iterator[None]:
        everything = weakref.WeakSet[_Noted]()

        def wrapped(name: str, pairs: Callable[..., Iterable[tuple[int, Any]]]) -> Any:
            original = getattr(cl.Kernel, name)

            def setter(kernel: cl.Kernel, *args: Any) -> None:
                original(kernel, *args)
                noted: Any = vars(kernel).get(self._attribute)
                if noted not in everything:
                    everything.add(noted := _Noted())
                    setattr(kernel, self._attribute, noted)
                for index, value in pairs(*args):
                    noted.values[index] = self._convert(value)

            return _replaced(cl.Kernel, name, setter)

        with contextlib.ExitStack() as stack:
            for name, pairs in private.ARGUMENT_SETTERS.items():
                stack.enter_context(wrapped(name, pairs))
            try:
                yield
            finally:
                for noted in everything:  # let go of the program's buffers
                    noted.values.clear()


def set_and_read_back(kernel: cl.Kernel, args: Sequence[Any]) -> list[Any]:
    """The values that pyopencl makes of these, which depend on `set_scalar_arg_dtypes`."""
    values: dict[int, Any] = {}

    def setter(name: str, *given: Any) -> None:
        getattr(cl.Kernel, name)(kernel, *given)
        values.update((i, frozen(value)) for i, value in private.ARGUMENT_SETTERS[name](*given))

    # On the object alone, so that other threads and kernels are not disturbed.
    vars(kernel).update({name: partial(setter, name) for name in private.ARGUMENT_SETTERS})
    try:
        kernel.set_args(*args)
    finally:
        for name in private.ARGUMENT_SETTERS:
            del vars(kernel)[name]
    return [values[index] for index in sorted(values)]


def frozen(value: Any) -> Any:
    """A value is copied when it is set; the program may change its own afterwards."""
    if isinstance(value, np.ndarray | np.void):
        return value.copy()
    if isinstance(value, np.generic | cl.SVMPointer):
        return value
    try:
        return bytes(memoryview(value))
    except TypeError:  # a buffer, an image, a sampler or local memory
        return value


def scalar_of(value: Any) -> bytes | int | None:
    """A scalar's bytes, or the size of local memory. Nothing keeps a buffer alive."""
    if isinstance(value, cl.LocalMemory):
        return int(value.size)
    if value is None or isinstance(value, cl.MemoryObjectHolder | cl.Sampler | cl.SVMPointer):
        return None
    return bytes(memoryview(value))
