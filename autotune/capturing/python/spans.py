"""Lets the event of a split launch's last part give the profile of all its parts.

pyopencl's events take no attributes and no weak references, and have no subclass that can be made.
So the method on the class is wrapped, and consults a table of such events.
"""

import functools
import sys
import threading
from typing import Any

import pyopencl as cl

_LEAST_SWEEP = 64

_lock = threading.Lock()
_firsts: dict[cl.Event, cl.Event] = {}  # by the last part's event, whose handle it keeps from reuse
_sweep_at = _LEAST_SWEEP


def note_span(first: cl.Event, last: cl.Event) -> None:
    global _sweep_at
    with _lock:
        _wrap_profiles()
        if len(_firsts) >= _sweep_at:
            _forget_unused()
            _sweep_at = max(_LEAST_SWEEP, 2 * len(_firsts))
        _firsts[last] = first


def _forget_unused() -> None:
    # How many references it takes to count them depends on Python's version.
    table: dict[Any, Any] = _firsts
    table[object()] = None
    counts = list(map(sys.getrefcount, table))
    for event, count in zip(list(table), counts, strict=True):
        if count == counts[-1]:
            del table[event]


@functools.cache
def _wrap_profiles() -> None:
    plain = cl.Event.get_profiling_info

    def get_profiling_info(event: cl.Event, name: Any) -> Any:
        value = plain(event, name)  # which raises until the last part has ended
        if name <= cl.profiling_info.START and (first := _firsts.get(event)):
            return plain(first, name)
        return value

    cl.Event.get_profiling_info = get_profiling_info  # type: ignore[method-assign]
