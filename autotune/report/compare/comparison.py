"""Compares reports: winners, what they cost elsewhere, the size to ship and changes over time."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from autotune.errors import ReportError
from autotune.report.compare.matrix import PROBLEM, portable_sizes, slowdown_matrix
from autotune.report.compare.runs import CANDIDATE, Note, split_runs
from autotune.report.compare.verdict import TOLERANCE, Verdict, judge
from autotune.report.files import find_reports
from autotune.report.read import concatenate, read_frame, read_report
from autotune.report.table import DEFAULT_LAUNCH, parse_parameters
from autotune.sizes import Size, format_size, parse_size

Reports: TypeAlias = str | PathLike[str] | pd.DataFrame | Iterable["Reports"]

LEADERS_PER_DEVICE = 3
_SIDES = {
    "report": "report",
    "driver": "driver",
    "local_size": "local_size",
    "parameters": "parameters",
    "us": "median_us",
}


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


def compare(*reports: Reports, tolerance: float = TOLERANCE) -> Comparison:
    """Compare files, folders, lists of them or tables like `Result.trials`; oldest first.

    A change in time below `tolerance`, a fraction, gets the verdict `same`.
    """
    if not 0 <= tolerance < math.inf:
        raise ReportError(f"The tolerance must be 0 or more, but got {tolerance}.")
    rows, folders = _read(reports)
    split = split_runs(rows)
    runs, trials = split.runs[split.runs["latest"]], split.trials
    if len(runs) < len(split.runs):
        trials = trials[trials["run"].isin(runs.index)]
    verdicts, remarks = _verdicts(split.runs, folders, tolerance)
    winners = runs.assign(
        speedup=runs["default_us"] / runs["median_us"],
        bandwidth_gb_s=runs["bytes"].astype(float) / runs["median_us"] / 1e3,
    )
    where = ["source", "cold", "device", "driver", "report"]
    times = ["median_us", "default_status", "default_us", "speedup", "bandwidth_gb_s"]
    return Comparison(
        winners=winners[[*PROBLEM, *where, *CANDIDATE, *times]].reset_index(drop=True),
        matrix=slowdown_matrix(runs, trials),
        portable=portable_sizes(runs, trials),
        verdicts=verdicts,
        notes=pd.DataFrame(list(dict.fromkeys(split.notes + remarks)), columns=["problem", "note"]),
        trials=trials.drop(columns=["run", "candidate"]).reset_index(drop=True),
    )


def leading_sizes(
    frame: pd.DataFrame, kernel: str, global_size: Size
) -> list[tuple[Size, dict[str, str]]]:
    """Each device's few leading candidates in a `read_reports` table, the winners first."""
    rows = frame[(frame["kernel"] == kernel) & (frame["global_size"] == format_size(global_size))]
    if rows.empty:
        return []
    split = split_runs(rows)
    trials = split.trials[split.trials["run"].isin(split.runs.index[split.runs["latest"]])]
    # Where the default won, the size behind it is what another device can try.
    chosen = trials["driver_choice"].where(
        trials["local_size"] == DEFAULT_LAUNCH, trials["local_size"]
    )
    trials = trials.assign(
        local_size=chosen,
        lost=trials["candidate"] != trials["run"].map(split.runs["candidate"]),
        rough=trials["status"] != "ok",
        searched=trials["role"] == "",
    )[chosen.str.match(r"\d") & trials["median_us"].notna()]
    ranked = trials.sort_values(["lost", "rough", "searched", "median_us"])
    leaders = ranked.drop_duplicates(["run", *CANDIDATE]).groupby("run").head(LEADERS_PER_DEVICE)
    candidates = leaders[CANDIDATE].drop_duplicates().to_numpy()
    sizes = [(parse_size(size), parse_parameters(parameters)) for size, parameters in candidates]
    return [candidate for candidate in sizes if len(candidate[0]) == len(global_size)]


def _read(reports: Reports) -> tuple[pd.DataFrame, dict[str, Path]]:
    """All rows, and the folder of each report that was found through one."""
    tables, folders, seen = [], {}, set()
    for number, source in enumerate(_flatten(reports), 1):
        if isinstance(source, pd.DataFrame):
            tables.append(read_frame(source, f"table {number}"))
            continue
        for path in find_reports([source]):
            if path.resolve() not in seen:
                seen.add(path.resolve())
                tables.append(read_report(path))
                if path != source:
                    folders[str(path)] = source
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


def _verdicts(
    runs: pd.DataFrame, folders: dict[str, Path], tolerance: float
) -> tuple[pd.DataFrame, list[Note]]:
    rows, notes = [], []
    previous: dict[tuple[str, str], dict[Any, Any]] = {}
    for after in runs[runs.duplicated(["problem", "device"], keep=False)].to_dict("records"):
        problem, device = after["problem"], after["device"]
        before = previous.get((problem, device))
        previous[problem, device] = after
        if before is None:
            continue
        sides = (side[column] for column in _SIDES.values() for side in (before, after))
        verdict = asdict(_verdict(before, after, tolerance)).values()
        rows.append([*(after[column] for column in PROBLEM), device, *verdict, *sides])
        folder = folders.get(before["report"])
        if folder and folder == folders.get(after["report"]):
            note = f"Before and after follow the file names in {folder}; to choose, name the files."
            notes.append((problem, note))
        if len(units := {before["compute_units"], after["compute_units"]} - {None}) > 1:
            counts = " and ".join(map(str, sorted(units)))
            notes.append((problem, f"Reports from {device} show {counts} compute units."))
    columns = [*PROBLEM, "device", *(column.name for column in fields(Verdict))]
    columns += [f"{side}_{column}" for column in _SIDES for side in ("before", "after")]
    return pd.DataFrame(rows, columns=columns), notes


def _verdict(before: dict[Any, Any], after: dict[Any, Any], tolerance: float) -> Verdict:
    if not before["local_size"]:
        return Verdict("unclear", reason="no size ran correctly before")
    if not after["local_size"]:
        return Verdict("slower", reason="no size runs correctly any more")
    first, second = ([*map(float, run["samples_us"].split())] for run in (before, after))
    return judge(first, second, tolerance)
