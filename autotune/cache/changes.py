"""What `autotune run` does to a program's launch, and why."""

from dataclasses import dataclass, replace

from autotune.cache.choice import Chooser
from autotune.cache.trust import Pair
from autotune.errors import NoSafeSizeError
from autotune.sizes import Size, distance, divides, format_size

NO_GAIN, NOT_TUNED = "no gain", "not tuned"

_WORTH_A_CHANGE = 1.02
_MOST_DOUBLINGS = (
    4  # from a tuned global size, beyond which a program's own size is the better guess
)


@dataclass(frozen=True)
class Change:
    """A faster local size for a launch, or the lack of one."""

    reason: str = ""  # why the launch runs as written; empty if it gets `local_size`
    local_size: Size | None = None  # None is the driver's choice
    speedup: float = 1.0  # as tuning measured it; 1 if it did not
    before_us: float = 0.0  # one warm launch as written; 0 if unknown
    inferred: bool = False  # from other global sizes
    tuned: bool = False  # tuning this launch would tell nothing new
    by_scalars: bool = False  # a launch with other scalars may get another answer

    @property
    def gains(self) -> bool:
        return self.speedup >= _WORTH_A_CHANGE


def change_for(chooser: Chooser, global_size: Size, passed: Size | None, arguments: str) -> Change:
    """`passed` is the program's local size, and `arguments` the digest of its scalars."""
    evidence = chooser.evidence
    if passed and chooser.limits.lifted().objections(passed, global_size):
        change = Change("the program's own size is not one that can be tuned")
    else:
        measured = _measured(chooser, global_size, passed, arguments)
        change = measured or _inferred(chooser, global_size, passed)
    tuned = evidence.was_tuned_for(global_size, passed, arguments)
    return replace(change, tuned=tuned, by_scalars=evidence.needs_scalars(passed))


def _measured(
    chooser: Chooser, global_size: Size, passed: Size | None, arguments: str
) -> Change | None:
    """The fastest size that may be used; failing that, the fastest with what speaks against it."""
    evidence, refused = chooser.evidence, None
    for entry, seen, origin in chooser.tuned(global_size):
        if entry.grid or not divides(seen.local_size, global_size):
            continue
        run = entry, evidence.variant_of(entry)
        size = None if evidence.default_won(entry, chooser.device.driver) else seen.local_size
        reason = evidence.objection_to_change(entry, passed, arguments)
        if evidence.group_aware and origin != "measured":
            reason = reason or "group-aware, and tuned on another driver"
        if not (reason or evidence.keeps_bits([passed, size], run)):
            reason = "not known to give the same bits"
        if reason and refused:
            continue
        change = Change(
            reason, size, _speedup(run, passed, size) or 1, entry.time_us(passed, run[1])
        )
        if reason:
            refused = change
        elif size == passed or (change.before_us and not change.gains):
            return refused or Change(NO_GAIN)
        else:
            return change
    return refused


def _inferred(chooser: Chooser, global_size: Size, passed: Size | None) -> Change:
    evidence = chooser.evidence
    alike = [pair for pair in evidence.pairs if len(pair[0].global_size) == len(global_size)]
    if evidence.group_aware:
        return Change(evidence.objection_to_change(None, passed, ""))
    if not alike:
        return Change(NOT_TUNED)
    entry, variant = run = min(alike, key=lambda pair: distance(pair[0].global_size, global_size))
    speedup = _speedup(run, passed, variant.seen[0].local_size)
    if passed and distance(entry.global_size, global_size) > _MOST_DOUBLINGS:
        return Change("not tuned near this global size")
    if passed and 0 < speedup < _WORTH_A_CHANGE:
        return Change("no gain at the nearest tuned global size")
    try:
        size = chooser.local_size(global_size)[0]
    except NoSafeSizeError:
        return Change(NOT_TUNED)
    if size == passed or not size:
        return Change(NO_GAIN)
    if not evidence.keeps_bits([passed, size]):
        return Change("not known to give the same bits")
    return Change("", size, max(speedup, 1), inferred=True)


def _speedup(run: Pair, before: Size | None, after: Size | None) -> float:
    """0 unless the run timed both. A difference that may be chance counts as none."""
    entry, variant = run
    if format_size(before) in entry.as_fast.split():
        return 1
    after_us = entry.time_us(after, variant)
    return after_us and entry.time_us(before, variant) / after_us
