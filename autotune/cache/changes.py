"""What `autotune run` and `autotune.tuned` do to a program's launch, and why."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from autotune.cache.choice import Chooser, Origin
from autotune.cache.entry import Seen
from autotune.cache.trust import Pair
from autotune.errors import NoSafeSizeError
from autotune.sizes import Size, are_near, distance, divides, format_size, round_up

NO_GAIN, NOT_TUNED = "no gain", "not tuned"

_OTHER_BITS = "not known to give the same bits"
_WORTH_A_CHANGE = 1.02


class ProgramLaunch(NamedTuple):
    """A program's launch. The fields with defaults are for what a caller of `tuned` has said."""

    global_size: Size
    passed: Size | None  # its local size
    arguments: str  # the digest of its scalars
    split: bool = True
    pad: tuple[bool, ...] = ()
    comparison: str = ""  # the digest of how it wants outputs compared
    allows: Callable[[Size], bool] | None = None

    def launch_size(self, size: Size | None) -> Size:
        return round_up(self.global_size, size, self.pad) if size and self.pad else self.global_size

    def admits(self, size: Size | None) -> bool:
        return not self.allows or (size is not None and self.allows(size))


@dataclass(frozen=True)
class Change:
    """A faster local size for a launch, or the lack of one. One that does not divide the
    request's launch size is for a split launch.
    """

    reason: str = ""  # why the launch runs as written; empty if it gets `local_size`
    local_size: Size | None = None  # None is the driver's choice
    speedup: float = 1.0  # as tuning measured it; 1 if it did not
    before_us: float = 0.0  # one warm launch as written; 0 if unknown
    origin: Origin = "measured"
    tuned: bool = False  # tuning this launch would tell nothing new
    tuned_near: bool = False  # or little
    by_scalars: bool = False  # a launch with other scalars may get another answer

    @property
    def gains(self) -> bool:
        return self.speedup >= _WORTH_A_CHANGE


def change_for(chooser: Chooser, request: ProgramLaunch) -> Change:
    evidence, (whole, passed, arguments) = chooser.evidence, request[:3]
    # A run that tried no split launch may have had only poor sizes to choose from.
    is_open = evidence.was_tuned(whole) and bool(_promising_split(chooser, request))
    if passed and chooser.limits.lifted().objections(passed, whole):
        change = Change("the program's own size is not one that can be tuned")
    else:
        measured = None if is_open else _measured(chooser, request)
        change = _chosen(chooser, request) or measured or _inferred(chooser, request)
    return replace(
        change,
        tuned=evidence.was_tuned_for(whole, passed, arguments) and not is_open,
        tuned_near=evidence.was_tuned_near(whole),
        by_scalars=evidence.needs_scalars(passed),
    )


def _chosen(chooser: Chooser, request: ProgramLaunch) -> Change | None:
    size = chooser.chosen(request.global_size)
    if size and not chooser.evidence.group_aware and request.admits(size):
        return Change("", size, origin="manual")
    return None


def _measured(chooser: Chooser, request: ProgramLaunch) -> Change | None:
    """The fastest size that may be used; failing that, the fastest with what speaks against it."""
    evidence, passed, refused = chooser.evidence, request.passed, None
    for entry, seen, origin in chooser.tuned(request.global_size):
        run = entry, evidence.variant_of(entry)
        if not _can_launch(chooser, request, run, seen):
            continue
        size: Size | None = seen.local_size
        is_plain = divides(seen.local_size, request.global_size)
        if is_plain and evidence.default_won(entry, chooser.device.driver) and request.admits(None):
            size = None
        reason = evidence.objection_to_change(entry, passed, request.arguments, request.comparison)
        if evidence.group_aware and origin != "measured":
            reason = reason or "group-aware, and tuned on another driver"
        if not (reason or evidence.keeps_bits([passed, size], request.comparison, run)):
            reason = _OTHER_BITS
        if reason and refused:
            continue
        before_us = entry.time_us(passed, run[1])
        change = Change(reason, size, _speedup(run, passed, size) or 1, before_us)
        if reason:
            refused = change
        elif size == passed or (before_us and not change.gains):
            return refused or Change(NO_GAIN)
        else:
            return change
    return refused


def _can_launch(chooser: Chooser, request: ProgramLaunch, run: Pair, seen: Seen) -> bool:
    """As it was launched in that run. A split launch counts only where it won."""
    entry, variant = run
    launch_size = seen.launch_size or entry.global_size
    if entry.grid or request.launch_size(seen.local_size) != launch_size:
        return False
    if not divides(seen.local_size, launch_size):
        won = seen is variant.seen[0] and not 0 < entry.default_us < seen.time_us
        if not (won and request.split and chooser.evidence.allows_split):
            return False
    return request.admits(seen.local_size)


def _inferred(chooser: Chooser, request: ProgramLaunch) -> Change:
    evidence, whole, passed = chooser.evidence, request.global_size, request.passed
    alike = [pair for pair in evidence.pairs if len(pair[0].global_size) == len(whole)]
    if evidence.group_aware:
        return Change(evidence.objection_to_change(None, passed, ""))
    if not alike:
        return Change(NOT_TUNED)
    if not (near := [pair for pair in alike if are_near(pair[0].global_size, whole)]):
        return Change("not tuned near this global size")
    run = min(near, key=lambda pair: distance(pair[0].global_size, whole))
    speedup = _speedup(run, passed, run[1].seen[0].local_size)
    if passed and 0 < speedup < _WORTH_A_CHANGE and run[0].global_size != whole:
        return Change("no gain at the nearest tuned global size")
    size = _best_guess(chooser, request)
    if size == passed or not size or not request.admits(size):
        return Change(NO_GAIN)
    if not evidence.keeps_bits([passed, size], request.comparison):
        return Change(_OTHER_BITS)
    return Change("", size, max(speedup, 1), origin="inferred")


def _best_guess(chooser: Chooser, request: ProgramLaunch) -> Size | None:
    whole = request.global_size
    if request.pad and (size := chooser.padded(whole)) and divides(size, request.launch_size(size)):
        return size
    if size := _promising_split(chooser, request):
        return size
    try:
        return chooser.local_size(whole)[0]
    except NoSafeSizeError:
        return None


def _promising_split(chooser: Chooser, request: ProgramLaunch) -> Size | None:
    evidence, whole = chooser.evidence, request.global_size
    if request.split and evidence.allows_split and not evidence.tried_split(whole):
        return chooser.split(whole, request.admits)
    return None


def _speedup(run: Pair, before: Size | None, after: Size | None) -> float:
    """0 unless the run timed both. A difference that may be chance counts as none."""
    entry, variant = run
    if format_size(before) in entry.as_fast.split():
        return 1
    after_us = entry.time_us(after, variant)
    return after_us and entry.time_us(before, variant) / after_us
