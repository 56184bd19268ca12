"""A buffer that the reference launch left alone is left alone."""

from autotune.checks.check import Fault, Output
from autotune.checks.reference import Reference
from autotune.worker.requests import Inspect


class InputsUnchanged:
    def fault(self, output: Output, reference: Reference) -> Fault | None:
        session, invocation = reference.session, output.invocation
        if not reference.candidate or session.problem.observe:
            return None
        for index in sorted(output.changed - reference.expected.keys() - reference.arrays.keys()):
            data = invocation.memory[index]
            original = reference.expect(index, data, session.original(data), data.array.dtype)
            (inspection,) = session.worker.ask(Inspect({session.working(data): original.slot}))
            if inspection.differs_at is not None:
                difference = original.difference(data, inspection.differs_at)
                return Fault(
                    f"{invocation.info.signature[index]}, {difference}", certain=reference.is_named
                )
        return None
