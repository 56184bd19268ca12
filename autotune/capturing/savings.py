"""Tuning a captured launch, and what the program would gain."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from autotune.candidate import Candidate
from autotune.capturing.record import Record
from autotune.errors import AutotuneError
from autotune.sizes import format_size
from autotune.tuning.settings import Progress
from autotune.tuning.tune import tune

_WORTH_A_CHANGE = 1.02


@dataclass(frozen=True)
class Saving:
    record: Record
    before: str
    after: str = ""
    saved_us: float = 0.0
    note: str = ""
    applied: bool = False  # `autotune run` will use it


def tune_records(
    records: Sequence[Record],
    budget: float | None,
    track: Callable[[str], AbstractContextManager[Progress]],
) -> list[Saving]:
    """The heaviest first. `track` shows the progress of a kernel, given its name."""
    savings = []
    for record in sorted(records, key=lambda record: -record.device_us):
        with track(record.kernel) as progress:
            savings.append(_tune(record, budget, progress))
    return savings


def _tune(record: Record, budget: float | None, progress: Progress) -> Saving:
    """A program may rely on a size that it names, so then nothing is stored."""
    given = record.local_size
    before = format_size(given)
    if not record.problem:
        return Saving(
            record, before if record.global_size else "", note=f"not captured: {record.reason}"
        )
    try:
        result = tune(
            record.problem, device=record.device, budget=budget, cache=not given, progress=progress
        )
    except AutotuneError as error:
        return Saving(record, before, note=f"not tuned: {str(error).partition('. ')[0]}")
    if given:
        own = next(row["median_us"] for row in result.rows if row["local_size"] == before)
        speedup = float(own or 0) / result.time_us
        gain = speedup > _WORTH_A_CHANGE and Candidate(given) not in result.tied
        note = "not applied: the program passes its own size"
    else:
        before += f" ({format_size(result.driver_choice)})" if result.driver_choice else ""
        speedup, gain, note = result.speedup or 1, result.gain, "stored"
    if not gain:
        return Saving(record, before, note="no gain")
    applied = not given and not any(trial.harmful for trial in result.rejected)
    if not (applied or given):
        note = "not applied: some sizes went wrong"
    saved_us = record.device_us * (1 - 1 / speedup)
    return Saving(record, before, format_size(result.local_size), saved_us, note, applied)
