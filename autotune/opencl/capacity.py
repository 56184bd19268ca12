"""Refusing data that cannot fit, before any of it is allocated."""

from collections.abc import Sequence

from autotune.errors import ProblemError
from autotune.opencl.devices import DeviceInfo
from autotune.worker import system


def require_memory(sizes: Sequence[int], device: DeviceInfo | None = None) -> None:
    """Raise unless the host, and the device if given, can hold buffers of these byte counts."""
    total, largest = sum(sizes), max(sizes, default=0)
    # A CPU's copies take host memory too.
    on_host = 2 * total if device and device.type == "cpu" else total
    needs = [(on_host, system.host_bytes(), "the host has")]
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
