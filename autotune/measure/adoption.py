"""Making a candidate the reference launch, against which all later ones are checked."""

from dataclasses import replace

from autotune.candidate import Candidate
from autotune.checks import advice
from autotune.checks.check import Fault, Output
from autotune.checks.checker import POISON, Start
from autotune.errors import CheckError
from autotune.measure.launcher import Launcher
from autotune.measure.recovery import Recovery
from autotune.worker.client import WorkerLost


def adopt(
    candidate: Candidate, launcher: Launcher, recovery: Recovery
) -> tuple[Output, Fault | None]:
    """It must change something, and do the same twice. With a fault, it is not adopted."""
    reference = launcher.reference
    output, fault = launcher.check(candidate)
    if fault and fault.overran and not reference.has_values:
        raise CheckError(advice.reference_crashes(candidate, f"it {fault.reason}"))
    if fault:
        return output, fault
    if not output.changed:
        raise CheckError(advice.nothing_changes(candidate))
    reference.adopt(candidate, output)
    output, fault = launcher.check(candidate, "original")
    if fault:
        if not reference.has_values:
            raise CheckError(advice.disagrees_with_itself(candidate, fault.reason))
        reference.forget()
        return output, replace(fault, reason=f"disagrees with itself: {fault.reason}")
    launcher.set_time_limits(candidate, output.time_us)
    launcher.checker.overwrites = _overwrites(candidate, launcher, recovery)
    return output, None


def _overwrites(candidate: Candidate, launcher: Launcher, recovery: Recovery) -> bool:
    """Is the output the same whatever it held before? Then timing needs no restoring."""
    problem, written = launcher.session.problem, launcher.checker.written
    # All that is written must be compared, and be the same memory for every candidate.
    if problem.observe or not written <= launcher.reference.expected.keys():
        return False
    if callable(problem.args) or any(callable(problem.args[index]) for index in written):
        return False
    memory = launcher.invocation(candidate).memory
    zeros = [] if all(memory[index].zero for index in written) else [0]
    # The harmless contents come first, in case the kernel reads them as indexes or counts.
    starts: list[Start] = ["as left", 1, *zeros, POISON]
    try:
        fault = next(filter(None, (launcher.check(candidate, start)[1] for start in starts)), None)
    except WorkerLost:
        return False
    if fault and fault.overran:
        recovery.retire_worker()
    return not fault
