"""What to tell the user when the checks stop a run."""

from collections.abc import Sequence

from autotune.candidate import Candidate, Trial
from autotune.kernel.signature import ArgInfo
from autotune.sizes import Size, format_size

_NAME_A_REFERENCE = (
    "Name a local size that you know to be right (--reference SIZE, or reference=SIZE in Python), "
    "or give the expected output as reference={argument index: array}."
)
_SCRATCH = "Add that argument to `reference`: its expected array, or None if it is scratch space."
_PER_GROUP = (
    "If the kernel writes one result per group, no two sizes can agree: give `observe` to compare "
    "what matters, such as lambda args: args[1].sum()."
)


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


def disagrees_with_itself(candidate: Candidate, reason: str) -> str:
    return (
        f"The kernel disagrees with itself: two launches at one size ({candidate}) on the same "
        f"data differ in {reason}. No size was stored. Look for a race or uninitialised memory. If "
        "the difference is harmless, widen `rtol` (--rtol) or compare what matters with `observe`."
    )


def sizes_disagree(
    reference: Candidate, driver_choice: Size | None, other: Candidate, reason: str, partly: bool
) -> str:
    known = driver_choice and reference.is_default
    first = f"{reference} ({format_size(driver_choice)})" if known else str(reference)
    remedy = _SCRATCH if partly else _NAME_A_REFERENCE
    return (
        f"Local sizes disagree: {other} gives other output than {first}, in {reason}. "
        f"Nothing says which is right, so no size was stored. {remedy} {_PER_GROUP}"
    )


def sizes_disagree_on_varied_data(pair: Sequence[Candidate], reason: str) -> str:
    return (
        f"Local sizes disagree: {' and '.join(map(str, pair))} give the same output "
        f"on your data, but not on a variation of it ({reason}). Nothing says which is right, so "
        "no size was stored. Name a local size that you know to be right (--reference SIZE, or "
        "reference=SIZE in Python), leave wrong sizes out with `where`, or tune on data that "
        "tells them apart."
    )


def nothing_right(trials: Sequence[Trial]) -> str:
    first = next((trial for trial in trials if trial.harmful), trials[0])
    if all(trial.broke_out for trial in trials):
        return reference_crashes(first.candidate, first.reason)
    return (
        f"None of the {len(trials)} launches gave the right output, so nothing was stored. "
        f"For {first.candidate}: {first.reason}. Check the reference and the arguments; "
        "for floats, see whether `rtol` (--rtol) is too tight."
    )


def length_varies(argument: ArgInfo) -> str:
    return (
        f"The length of {argument} depends on the candidate, so outputs cannot be compared as they "
        "are. Give `observe`, a function from the arguments to the value that matters, such as "
        "lambda args: args[1].sum()."
    )


def local_memory_unchecked(why: str) -> str:
    return (
        f"it may overrun the kernel's __local memory, which cannot be checked because {why}. "
        "Allow the sizes that fit with `where` or `local_sizes`"
    )
