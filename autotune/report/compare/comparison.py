"""`compare`: reads the reports, sorts them into runs and makes each table from those."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from autotune.errors import ReportError
from autotune.report.compare.matrix import slowdown_matrix
from autotune.report.compare.portable import portable_sizes
from autotune.report.compare.runs import (
    CANDIDATE_COLUMNS,
    PROBLEM_COLUMNS,
    TOLERANCE,
    Runs,
    split_runs,
)
from autotune.report.compare.verdicts import verdict_table
from autotune.report.files import find_reports
from autotune.report.read import concatenate, read_frame, read_report

Reports: TypeAlias = str | PathLike[str] | pd.DataFrame | Iterable["Reports"]


@dataclass(frozen=True, eq=False)
class Comparison:
    """Every table names its problem by `problem`; docs/reports.md lists the other columns."""

    winners: pd.DataFrame
    """One row per problem and device, from the device's last report."""
    matrix: pd.DataFrame
    """One row per winner (`tuned_on`) and device (`run_on`)."""
    portable: pd.DataFrame
    """One row per problem that several devices have: the size with the least worst-case loss."""
    verdicts: pd.DataFrame
    """One row per problem for each two consecutive reports from one device."""
    notes: pd.DataFrame
    """What was kept apart, matched loosely or left out."""
    trials: pd.DataFrame = field(repr=False)
    """The report rows behind `winners`, with each one's `slowdown`."""


def compare(
    *reports: Reports, tolerance: float = TOLERANCE, size_names: Sequence[str] = ()
) -> Comparison:
    """Compare files, folders, lists of them or tables like `Result.trials`; oldest first.

    A change in time below `tolerance`, a fraction, gets the verdict `same`. `size_names` are the
    parameters that hold the local size's sides in another tuner's file, if it has no usual ones.
    """
    if not 0 <= tolerance < math.inf:
        raise ReportError(f"The tolerance must be 0 or more, but got {tolerance}.")
    rows, folders = _read(reports, size_names)
    runs = split_runs(rows)
    latest = runs.latest()
    verdicts, verdict_notes = verdict_table(runs, folders, tolerance)
    notes = list(dict.fromkeys(runs.notes + verdict_notes))
    return Comparison(
        winners=_winner_table(latest),
        matrix=slowdown_matrix(latest),
        portable=portable_sizes(latest),
        verdicts=verdicts,
        notes=pd.DataFrame(notes, columns=["problem", "note"]),
        trials=latest.trials.drop(columns=["run", "candidate"]).reset_index(drop=True),
    )


def _winner_table(runs: Runs) -> pd.DataFrame:
    winner_us = runs.winners["median_us"]
    winners = runs.winners.assign(
        speedup=runs.winners["default_us"] / winner_us,
        bandwidth_gb_s=runs.winners["bytes"].astype(float) / winner_us / 1e3,
    )
    where = ["source", "cold", "device", "driver", "report"]
    times = ["median_us", "default_status", "default_us", "speedup", "bandwidth_gb_s"]
    return winners[[*PROBLEM_COLUMNS, *where, *CANDIDATE_COLUMNS, *times]].reset_index(drop=True)


def _read(reports: Reports, size_names: Sequence[str]) -> tuple[pd.DataFrame, dict[str, Path]]:
    """All rows, and the folder of each report that was found through one."""
    tables, folders, seen = [], {}, set()
    for number, given in enumerate(_flatten(reports), 1):
        if isinstance(given, pd.DataFrame):
            tables.append(read_frame(given, f"table {number}"))
            continue
        for path in find_reports([given]):
            if path.resolve() not in seen:
                seen.add(path.resolve())
                tables.append(read_report(path, size_names))
                if path != given:
                    folders[str(path)] = given
    return concatenate(tables), folders


def _flatten(reports: Reports) -> Iterator[Path | pd.DataFrame]:
    if isinstance(reports, pd.DataFrame):
        yield reports
    elif isinstance(reports, str | PathLike):
        yield Path(reports)
    elif isinstance(reports, Iterable):
        for report in reports:
            yield from _flatten(report)
    else:
        raise ReportError(
            "A report must be a path or a table such as Result.trials, "
            f"but got {type(reports).__name__}."
        )
