"""Each output buffer matches what is expected of it."""

from autotune.checks.check import Fault, Output
from autotune.checks.reference import Reference


class BuffersMatch:
    def fault(self, output: Output, reference: Reference) -> Fault | None:
        invocation = output.invocation
        # The user's arrays come first, as a difference from those is certain.
        for index in sorted(output.inspections, key=lambda index: index not in reference.arrays):
            if (offset := output.inspections[index].differs_at) is not None:
                difference = reference.expected[index].difference(invocation.memory[index], offset)
                return Fault(
                    f"{invocation.info.signature[index]}, {difference}",
                    certain=(index in reference.arrays and reference.has_values)
                    or reference.is_named,
                )
        return None
