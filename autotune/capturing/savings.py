"""What `autotune run` does to each of a program's launches, and how much time that saves."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from autotune.cache.changes import NO_GAIN, Change
from autotune.capturing.record import ALREADY_TUNED, Record
from autotune.sizes import Size, divides

if TYPE_CHECKING:
    from autotune.tuning.result import Result

_ORIGINS = {
    "inferred": "inferred from another global size",
    "borrowed": "borrowed from another device",
    "manual": "set by hand",
}
_FAR_SLOWER = 3
_MOST_LINES = 4  # for one kernel and outcome, apart from launches that were tuned


@dataclass(frozen=True)
class Saving:
    """One line of a summary: a distinct launch, or several that fared alike."""

    kernel: str
    device: str
    global_size: Size | None  # None for several
    passed: Size | None
    driver_choice: Size | None  # where the program passes no size, if it is known
    faster: Size | None  # the best size known; None if there is none, or it is the driver's choice
    split: bool  # that size does not divide the global size, so the launch has several parts
    changeable: bool  # the trust rules allow another size, if one is faster
    applied: bool
    note: str
    launches: int
    device_us: float
    saved_us: float  # expected of the faster size, applied or not; only after tuning


def as_applied(records: Sequence[Record]) -> list[Saving]:
    """What `autotune run` has just done, the heaviest first."""
    savings = []
    for record in records:
        change = replace(record.applied or Change(), reason=record.reason)
        savings.append(_saving(record, change, 0, change.reason or _origin(change, "applied")))
    return sorted(_joined(savings), key=lambda saving: -saving.device_us)


def as_tuned(records: Sequence[Record], results: Mapping[Record, "Result"]) -> list[Saving]:
    """What a later `autotune run` will do, the heaviest first."""
    tuned, others = [], []
    for record in records:
        change, result = record.change(), results.get(record)
        saving = _saving(record, change, _warm_us(record, change), _note(record, change, result))
        if result:
            choice = None if record.local_size else result.driver_choice
            tuned.append(replace(saving, driver_choice=choice))
        else:
            others.append(saving)
    return sorted([*tuned, *_joined(others)], key=lambda saving: -saving.device_us)


def _warm_us(record: Record, change: Change) -> float:
    """As much of the launches' time as the speed-up can be trusted for.

    A first launch is often cold, and far slower ones do other work than the copy that was tuned.
    """
    if not (tuned_us := change.before_us):
        return record.device_us
    later, later_us = record.launches - bool(record.first_us), record.device_us - record.first_us
    if later_us > _FAR_SLOWER * later * tuned_us:
        later_us = later * tuned_us
    return min(record.first_us, tuned_us) + later_us


def _saving(record: Record, change: Change, before_us: float, note: str) -> Saving:
    offers = not change.reason or change.gains
    faster = change.local_size if offers else None
    return Saving(
        kernel=record.kernel,
        device=record.subject.device.name if record.subject else "",
        global_size=record.global_size,
        passed=record.local_size,
        driver_choice=None,
        faster=faster,
        split=bool(faster and not divides(faster, record.global_size or ())),
        changeable=record.is_changeable,
        applied=not change.reason,
        note=note,
        launches=record.launches,
        device_us=record.device_us,
        saved_us=before_us * (1 - 1 / change.speedup) if offers else 0,
    )


def _note(record: Record, change: Change, result: "Result | None") -> str:
    if result and result.noisy:
        return "too noisy to tell: tune with --again on a quiet machine"
    if not change.reason:
        return _origin(change, ALREADY_TUNED if record.reason == ALREADY_TUNED else "stored")
    if result and (harmful := sum(trial.harmful for trial in result.rejected)):
        right = [row for row in result.rows if row["median_us"] and row["local_size"] != "default"]
        if len(right) == 1:
            return f"works only at its own size: {harmful} others went wrong"
    if record.reason == ALREADY_TUNED:
        return f"{ALREADY_TUNED}: {change.reason}"
    if record.reason:
        return f"not tuned: {record.reason}"
    return f"not applied: {change.reason}" if change.reason != NO_GAIN else change.reason


def _origin(change: Change, usual: str) -> str:
    return _ORIGINS.get(change.origin, usual)


def _joined(savings: Sequence[Saving]) -> list[Saving]:
    """A kernel may have thousands of distinct launches."""
    alike = defaultdict(list)
    for saving in savings:
        alike[saving.kernel, saving.device, saving.note].append(saving)
    lines = []
    for group in alike.values():
        if len(group) <= _MOST_LINES:
            lines += group
            continue
        lines.append(
            replace(
                group[0],
                global_size=None,
                passed=None,
                faster=None,
                split=False,
                launches=sum(saving.launches for saving in group),
                device_us=sum(saving.device_us for saving in group),
                saved_us=sum(saving.saved_us for saving in group),
            )
        )
    return lines
