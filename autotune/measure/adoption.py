"""Making a candidate the reference launch, against which all later ones are checked."""

from dataclasses import replace

import numpy as np

from autotune.candidate import Candidate
from autotune.checks import advice
from autotune.checks.check import Fault, Output
from autotune.checks.checker import POISON, Start
from autotune.errors import CheckError, IdleLaunch
from autotune.measure.launcher import Launcher
from autotune.measure.recovery import Recovery
from autotune.opencl.arguments import Data
from autotune.worker.client import WorkerLost

_SLOW_LAUNCH_US = 20_000  # restoring then costs less than the launches that might spare it


def adopt(
    candidate: Candidate,
    launcher: Launcher,
    recovery: Recovery,
    clear_outputs: bool,
    same_work: bool,
) -> tuple[Output, Fault | None]:
    """It must change something, and do the same twice. With a fault, it is not adopted.

    `same_work` says that all candidates run the same code on the same work-items.
    """
    reference = launcher.reference
    output, fault = launcher.check(candidate)
    if clear_outputs and not (fault or output.changed):
        launcher.substitute(_cleared_outputs(candidate, launcher))
        launcher.stage([candidate])
        output, fault = launcher.check(candidate)
    if fault and fault.overran and not reference.has_values:
        raise CheckError(advice.reference_crashes(candidate, f"it {fault.reason}"))
    if fault:
        return output, fault
    if not output.changed:
        raise IdleLaunch(advice.nothing_changes(candidate))
    reference.adopt(candidate, output)
    first_bits = output.bits
    output, fault = launcher.check(candidate, "original")
    if fault:
        if not reference.has_values:
            raise CheckError(advice.disagrees_with_itself(candidate, fault.reason))
        reference.forget()
        return output, replace(fault, reason=f"disagrees with itself: {fault.reason}")
    launcher.exact_outputs = {output.bits} & {first_bits}
    launcher.set_time_limits(candidate, output.time_us)
    # A candidate that may leave work out needs poison, and in all of its output.
    is_slow = same_work and output.time_us > _SLOW_LAUNCH_US
    if _has_fixed_outputs(launcher) and not is_slow:
        if same_work:
            launcher.checker.find_spans(launcher.invocation(candidate))
        launcher.checker.overwrites = _overwrites(candidate, launcher, recovery)
    return output, None


def _has_fixed_outputs(launcher: Launcher) -> bool:
    """All that is written is compared, and is the same memory for every candidate."""
    problem, written = launcher.session.problem, launcher.checker.written
    if problem.observe or not written <= launcher.reference.expected.keys():
        return False
    return not (callable(problem.args) or any(callable(problem.args[index]) for index in written))


def _cleared_outputs(candidate: Candidate, launcher: Launcher) -> dict[int, Data]:
    """A launch that a program repeats finds its result already there. Clearing a buffer shows
    whether it is an output: only then does the launch write to it.
    """
    invocation, outputs = launcher.invocation(candidate), {}
    for index, data in invocation.memory.items():
        passed_as = zip(invocation.args, invocation.info.signature, strict=True)
        if all(info.access == "read_only" for arg, info in passed_as if arg is data):
            continue
        cleared = replace(data, array=np.zeros_like(data.array))
        cleared.raw[::4] = data.zero  # ones, where zeros would be no change
        probe = launcher.on({index: cleared}, keep_values=False)
        if index in probe.check(candidate)[0].changed:
            outputs[index] = cleared
        probe.leave(launcher)
    return outputs


def _overwrites(candidate: Candidate, launcher: Launcher, recovery: Recovery) -> bool:
    """Is the output the same whatever it held before? Then timing needs no restoring."""
    written = launcher.checker.written
    memory = launcher.invocation(candidate).memory
    zeros = [] if all(memory[index].zero for index in written) else [0]
    # The harmless contents come first, in case the kernel reads them as indexes or counts.
    starts: list[Start] = ["as left", 1, *zeros, POISON]
    for start in starts:
        try:
            output, fault = launcher.check(candidate, start)
        except WorkerLost:
            return False
        if fault:
            if fault.overran:
                recovery.retire_worker()
            return False
        if launcher.exact_outputs:  # padding, as in a float3, keeps what it started with
            launcher.exact_outputs.add(output.bits)
    return True
