"""What a check is given, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from autotune.opencl.inspector import Inspection
from autotune.worker.session import Invocation

if TYPE_CHECKING:
    from autotune.checks.reference import Reference


@dataclass(frozen=True)
class Output:
    """What one launch left in device memory. Buffers go by their argument index."""

    invocation: Invocation
    time_us: float
    inspections: Mapping[int, Inspection]
    changed: frozenset[int]  # no longer as they were uploaded

    @property
    def bits(self) -> tuple[bytes, ...]:
        """Equal for two launches that left the very same bytes."""
        return tuple(inspection.fingerprint for inspection in self.inspections.values())


@dataclass(frozen=True)
class Fault:
    reason: str
    certain: bool = True  # false where it only differs from a launch that nobody vouched for
    overran: bool = False  # it wrote outside a buffer
    escaped: bool = False  # and may have damaged other memory


class Check(Protocol):
    """One way for a launch to be wrong. `checker.CHECKS` lists them all."""

    def fault(self, output: Output, reference: "Reference") -> Fault | None: ...
