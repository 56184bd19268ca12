"""Captured launches as plain data, whichever way they were captured."""

from dataclasses import dataclass

from autotune.opencl.devices import DeviceChoice
from autotune.problem import Problem
from autotune.sizes import Size

MAX_BYTES = 4 << 30  # of all the copies together
MAX_LAUNCHES = 64  # distinct ones


@dataclass
class Record:
    """All the launches of one kernel with one global and local size."""

    kernel: str
    global_size: Size | None  # None for the many that are past the limit
    local_size: Size | None
    device: DeviceChoice
    problem: Problem | None = None
    reason: str = ""  # why there is no problem
    launches: int = 0
    device_us: float = 0.0


class Captured(list[Problem]):
    """One problem for each distinct launch. Filled when the block ends."""

    def __init__(self) -> None:
        self.records: list[Record] = []

    @property
    def skipped(self) -> list[Record]:
        """The launches that have no problem, each with its `kernel` and `reason`."""
        return [record for record in self.records if not record.problem]
