"""Decides whether a kernel became faster or slower between two reports from one device."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from autotune.errors import ReportError
from autotune.report.compare.runs import PROBLEM_COLUMNS, Note, Runs

LEAST_SAMPLES = 4

# The winners' columns that a verdict repeats, by their name after `before_` and `after_`.
_BEFORE_AND_AFTER = {
    "report": "report",
    "driver": "driver",
    "local_size": "local_size",
    "parameters": "parameters",
    "us": "median_us",
}


@dataclass(frozen=True)
class Verdict:
    """How the time changed, and why that is unclear if it is."""

    verdict: Literal["faster", "slower", "same", "unclear"]
    ratio: float = math.nan
    """The time after over the time before; `low` and `high` bound it."""
    low: float = math.nan
    high: float = math.nan
    reason: str = ""


def verdict_table(
    runs: Runs, folders: dict[str, Path], tolerance: float
) -> tuple[pd.DataFrame, list[Note]]:
    """One row for each two consecutive runs of a problem on a device.

    `folders` gives the folder of each report that was found through one.
    """
    rows, notes = [], []
    previous: dict[tuple[str, str], dict[Any, Any]] = {}
    repeated = runs.winners.duplicated(["problem", "device"], keep=False)
    for after in runs.winners[repeated].to_dict("records"):
        problem, device = after["problem"], after["device"]
        before = previous.get((problem, device))
        previous[problem, device] = after
        if before is None:
            continue
        row = [after[column] for column in (*PROBLEM_COLUMNS, "device")]
        row += astuple(_verdict_on_winners(before, after, tolerance))
        row += [
            winner[column] for column in _BEFORE_AND_AFTER.values() for winner in (before, after)
        ]
        rows.append(row)
        notes += [(problem, doubt) for doubt in _doubts(before, after, folders)]
    columns = [*PROBLEM_COLUMNS, "device", *(field.name for field in fields(Verdict))]
    columns += [f"{when}_{name}" for name in _BEFORE_AND_AFTER for when in ("before", "after")]
    return pd.DataFrame(rows, columns=columns), notes


def count_slower(verdicts: pd.DataFrame) -> int:
    """For `--fail-if-slower`. No verdict at all is an error, or an empty gate would pass."""
    if verdicts.empty:
        raise ReportError(
            "--fail-if-slower found no two reports of one problem, with one kernel source, from "
            "one device. Name the earlier report and then the later one."
        )
    return int((verdicts["verdict"] == "slower").sum())


def verdict_on_samples(
    before_us: Sequence[float], after_us: Sequence[float], tolerance: float
) -> Verdict:
    """Compare the medians; a change below `tolerance`, a fraction, counts as the same."""
    # An event that reports 0 ns is a timer fault, not a time.
    logs = [np.log([time for time in samples if time > 0]) for samples in (before_us, after_us)]
    count = min(map(len, logs))
    if count < LEAST_SAMPLES:
        return Verdict("unclear", reason=f"needs {LEAST_SAMPLES} samples a side but has {count}")
    if np.array_equal(logs[0], logs[1]):
        return Verdict("same", 1.0, 1.0, 1.0, "the samples are identical")
    # Quartiles ignore the slow first launch that most sets of samples hold.
    quartiles = np.array([np.percentile(samples, (25, 50, 75)) for samples in logs])
    shift = quartiles[1, 1] - quartiles[0, 1]
    # For normal noise the median's standard error is 0.93 interquartile ranges over root n.
    errors = (
        0.93 * (quartiles[:, 2] - quartiles[:, 0]) / np.sqrt([len(samples) for samples in logs])
    )
    # Few samples also know their own spread poorly, so the interval widens as Student's t does.
    reach = (2.5 + 10 / count) * math.hypot(*errors)
    with np.errstate(over="ignore"):
        ratio, low, high = np.exp([shift, shift - reach, shift + reach]).tolist()
    margin = math.log1p(tolerance)
    if abs(shift) > max(margin, reach):
        return Verdict("slower" if shift > 0 else "faster", ratio, low, high)
    if abs(shift) + reach <= margin:
        return Verdict("same", ratio, low, high)
    return Verdict("unclear", ratio, low, high, "the samples are too noisy to tell")


def _verdict_on_winners(before: dict[Any, Any], after: dict[Any, Any], tolerance: float) -> Verdict:
    if not before["local_size"]:
        return Verdict("unclear", reason="no size ran correctly before")
    if not after["local_size"]:
        return Verdict("slower", reason="no size runs correctly any more")
    before_us = [float(sample) for sample in before["samples_us"].split()]
    after_us = [float(sample) for sample in after["samples_us"].split()]
    return verdict_on_samples(before_us, after_us, tolerance)


def _doubts(before: dict[Any, Any], after: dict[Any, Any], folders: dict[str, Path]) -> list[str]:
    """Signs that two runs are in the wrong order, or not from one device."""
    doubts = []
    folder = folders.get(before["report"])
    if folder and folder == folders.get(after["report"]):
        doubts.append(
            f"Before and after follow the file names in {folder}; to choose, name the files."
        )
    units = {before["compute_units"], after["compute_units"]} - {None}
    if len(units) > 1:
        counts = " and ".join(map(str, sorted(units)))
        doubts.append(f"Reports from {after['device']} show {counts} compute units.")
    return doubts
