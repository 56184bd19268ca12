"""What to tell the user when the checks stop a run."""

from autotune.candidate import Candidate
from autotune.sizes import Size, format_size


def reference_crashes(candidate: Candidate, reason: str, timed_out: bool = False) -> str:
    slow = (
        "If the kernel is merely slow, raise the timeout (--timeout). Otherwise, a"
        if timed_out
        else "A"
    )
    return (
        f"The reference launch ({candidate}) failed: {reason}. {slow} buffer or __local array "
        "is probably too small, or holds random values that the kernel uses as indices. Pass "
        "buffers of the right size with valid indices, or name a size that works "
        "(--reference SIZE)."
    )


def nothing_changes(candidate: Candidate) -> str:
    return (
        f"The reference launch ({candidate}) changes no buffer, so it proves nothing. Check that "
        "the scalars and data give the kernel work to do, and that the output does not already "
        "hold the result."
    )


def observes_nothing() -> str:
    return (
        "`observe` gives the same value before and after a right launch, so it would pass any "
        "size. Make it return something computed from the output."
    )


def disagrees_with_itself(candidate: Candidate, fault: str) -> str:
    return (
        f"The kernel disagrees with itself: two launches at one size ({candidate}) on the same "
        f"data differ in {fault}. Nothing was stored. Look for a race or uninitialised memory. If "
        "the difference is harmless, widen `rtol` (--rtol) or compare what matters with `observe`."
    )


def sizes_disagree(
    anchor: Candidate, driver_size: Size | None, other: Candidate, fault: str, partly: bool
) -> str:
    known = driver_size and not anchor.local_size
    first = f"{anchor} ({format_size(driver_size)})" if known else str(anchor)
    example = other.local_size or anchor.local_size
    remedy = (
        "Add that argument to `reference`: its expected array, or None if it is scratch space."
        if partly
        else "Name a local size that you know to be right, in the form "
        f"--reference {format_size(example)} in the shell or reference={example} in Python, "
        "or give the expected output as reference={argument index: array}."
    )
    return (
        f"Local sizes disagree: {other} gives other output than {first}, in {fault}. "
        f"Nothing says which is right, so nothing was stored. {remedy}"
    )


def first_error(build_message: str) -> str:
    log = build_message.splitlines()[1:] or [build_message]
    return next((line for line in log if "error" in line.lower()), log[0]).strip()[:300]
