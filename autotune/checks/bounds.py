"""No write lands in the guards around a buffer."""

from autotune.checks.check import Fault, Output
from autotune.checks.reference import Reference


class WritesInBounds:
    def fault(self, output: Output, reference: Reference) -> Fault | None:
        invocation = output.invocation
        for index, inspection in output.inspections.items():
            if inspection.stray_at is not None:
                array = invocation.memory[index].array
                return Fault(
                    f"writes outside {invocation.info.signature[index]}: "
                    f"index {inspection.stray_at // array.itemsize} of {array.size}",
                    overran=True,
                    escaped=any(other.escaped for other in output.inspections.values()),
                )
        return None
