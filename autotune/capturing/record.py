"""Captured launches as plain data, whichever way they were captured."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from autotune.cache import lookup
from autotune.cache.changes import Change, ProgramLaunch
from autotune.cache.snapshot import Subject
from autotune.sizes import Size

MAX_BYTES = 4 << 30  # of all the copies together
MAX_LAUNCHES = 64  # distinct ones that are copied

ALREADY_TUNED = "already tuned"
NEVER_STARTED = "the program never let this launch start"
TAKES_SVM = "it takes shared virtual memory (SVM)"
TOO_LIGHT = "too little of the device time (--min-share)"


@dataclass(eq=False)
class Record:
    """All the launches of one kernel with one global and local size."""

    kernel: str
    subject: Subject | None  # its code, device and limits; None if the source is unknown
    global_size: Size | None = None  # None for many launches that are not told apart
    local_size: Size | None = None
    offset: Size | None = None
    scalars: str = ""  # their digest, as the first launch had them
    inputs: list[Sequence[Any]] = field(default_factory=list, repr=False)  # copies, the best first
    reason: str = ""  # why there is no copy, or why it ran as written
    launches: int = 0
    device_us: float = 0.0
    first_us: float = 0.0  # of that, the first launch's; 0 if it was not timed apart
    driver_settings: Mapping[str, str] | None = None  # the program's, if it is another process
    applied: Change | None = None

    @property
    def is_blind(self) -> bool:
        return self.subject is not None and not self.subject.group_use.group_aware

    @property
    def is_changeable(self) -> bool:
        """By what its source says, it may be given another size."""
        return bool(self.subject and self.global_size) and (not self.local_size or self.is_blind)

    def change(self) -> Change:
        """What `autotune run` would do to it, by the cache as it is now."""
        if not (self.subject and self.global_size):
            return Change(self.reason)
        request = ProgramLaunch(self.global_size, self.local_size, self.scalars)
        return lookup.ask(self.subject, lambda answers: answers.change(request))


@dataclass(frozen=True)
class Selection:
    """Which launches the user wants tuned."""

    kernels: Collection[str] = ()  # none stands for all
    least_share: float = 0.01  # of the device time of those kernels
    again: bool = False

    def includes(self, record: Record) -> bool:
        return not self.kernels or record.kernel in self.kernels

    def objection(self, record: Record) -> str:
        """Why not to tune it, as far as is known before it runs."""
        if not self.includes(record):
            return "not named by --kernel"
        if record.subject and record.subject.limits and record.subject.limits.required:
            return "the kernel requires its size"
        return ALREADY_TUNED if not self.again and record.change().tuned else ""
