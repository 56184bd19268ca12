"""Waiting for launches. On some drivers only an event's status shows that one failed."""

from collections.abc import Sequence

import pyopencl as cl

from autotune.errors import DriverError


def wait_for(events: Sequence[cl.Event]) -> None:
    """Raises unless every one of them has succeeded."""
    if events:
        cl.wait_for_events(events)
    if status := next(filter(None, (event.command_execution_status for event in events)), 0):
        raise DriverError(f"the driver failed a launch with the status {status}")
