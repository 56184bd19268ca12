"""Refusing data that cannot fit, before any of it is allocated."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from autotune.errors import ProblemError
from autotune.opencl.devices import DeviceInfo


def require_memory(sizes: Sequence[int], device: DeviceInfo | None = None) -> None:
    """Raise unless the host, and the device if given, can hold buffers of these byte counts."""
    total, largest = sum(sizes), max(sizes, default=0)
    # A CPU's copies take host memory too.
    needs = [(total * (2 if device and device.type == "cpu" else 1), _host_bytes(), "the host has")]
    if device:
        needs[:0] = [
            (largest, device.buffer_bytes, f"one buffer on {device.name} can have"),
            (total, device.global_bytes, f"{device.name} has"),
        ]
    for needed, most, limit in needs:
        if needed > most:
            raise ProblemError(
                f"The data needs {needed:,} bytes, but {limit} {most:,}. Tune with less data."
            )


def _host_bytes() -> int:
    most = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with contextlib.suppress(OSError, ValueError):  # not in a container, or one with no limit
        most = min(most, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return most
