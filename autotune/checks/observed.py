"""What the problem's `observe` makes of the output matches the reference's value."""

from autotune.checks.check import Fault, Output
from autotune.checks.reference import Reference


class ObservedValueMatches:
    def fault(self, output: Output, reference: Reference) -> Fault | None:
        if not reference.observed:
            return None
        if difference := reference.value_difference(reference.observe(output), output):
            certain = reference.has_values or reference.is_named
            return Fault(f"the observed value {difference}", certain)
        return None
