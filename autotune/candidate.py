"""One configuration to try, and what came of trying it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median
from typing import Any, Literal, NamedTuple

from autotune.sizes import Size, divides, format_size

Value = int | float | str
Status = Literal["ok", "pruned", "wrong", "refused", "crashed", "timeout", "build_failed"]

MaybeNone = Any  # typeshed's idiom: users' functions never see None, and need not test for it


class Candidate(NamedTuple):
    """A local size and a value for each parameter: what `where`, `grid`, `args` and `defines` get.

    The default launch has the local size None, as in pyopencl. Those functions never see it.
    """

    local_size: Size | MaybeNone
    parameters: Mapping[str, Value] = {}

    def __hash__(self) -> int:
        return hash((self.local_size, *self.parameters.values()))

    def __str__(self) -> str:
        size = "the default launch" if self.is_default else format_size(self.local_size)
        return f"{size} with {format_macros(self.parameters)}" if self.parameters else size

    @property
    def is_default(self) -> bool:
        """The launch leaves the local size to the driver."""
        return self.local_size is None


@dataclass(frozen=True)
class Trial:
    """A failed candidate is a value with a reason, not an exception or an infinite time."""

    candidate: Candidate
    status: Status
    samples_us: tuple[float, ...] = ()
    reason: str = ""
    launch_size: Size = ()
    kernel_limit: int = 0
    padded: bool = False  # the global size was rounded up for it
    overran: bool = False  # it wrote outside a buffer
    other_bits: bool = False  # right within the tolerance, where the reference repeats exactly

    @property
    def right(self) -> bool:
        return self.status in ("ok", "pruned")

    @property
    def harmful(self) -> bool:
        """The kernel ran and misbehaved, so other sizes are suspect too."""
        merely_slow = bool(self.samples_us)  # it ended, rightly, but past the user's timeout
        return self.status in ("wrong", "crashed", "timeout") and not merely_slow

    @property
    def is_split(self) -> bool:
        """It ran in several parts, as its local size does not divide the global size."""
        sizes = self.candidate.local_size, self.launch_size
        return all(sizes) and not divides(*sizes)

    @property
    def beyond_limit(self) -> bool:
        """It is larger than the driver reports that the kernel allows."""
        return 0 < self.kernel_limit < math.prod(self.candidate.local_size or ())

    @property
    def broke_out(self) -> bool:
        """Whatever the output, the launch left its buffers or never came back."""
        return self.overran or (self.harmful and self.status != "wrong")

    @property
    def median_us(self) -> float:
        return median(self.samples_us)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"candidate": self.candidate._asdict()}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Trial":
        size, parameters = data["candidate"]["local_size"], data["candidate"]["parameters"]
        candidate = Candidate(None if size is None else tuple(size), parameters)
        tuples: dict[str, Any] = {name: tuple(data[name]) for name in ("samples_us", "launch_size")}
        return cls(**{**data, **tuples, "candidate": candidate})


def format_macros(macros: Mapping[str, Value]) -> str:
    return " ".join(f"{name}={value}" for name, value in macros.items())
