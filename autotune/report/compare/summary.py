"""A comparison in words and table cells, the same for the terminal and the HTML page."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from autotune.report.compare.comparison import Comparison
from autotune.report.table import UNKNOWN

MATRIX_DEVICES = 50
"""A matrix grows with the square of the devices, and nobody reads a larger one on a screen."""
_BLANK = "–"
_VISIBLE_RATIO = 1.005
"""A smaller ratio prints as 1.00×."""

FormatTime = Callable[[float], str]
_MatrixCells = dict[tuple[str, str], str]
"""By the device tuned on and the device run on."""


@dataclass(frozen=True)
class Table:
    """Text to show in columns."""

    headers: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Section:
    """What there is to say about one problem."""

    problem: str
    winners: Table
    matrix: Table | None
    remarks: list[str]


def sections(comparison: Comparison, format_time: FormatTime) -> list[Section]:
    """One for each problem."""
    counts = comparison.winners["problem"].value_counts()
    shown = counts.index[counts.between(2, MATRIX_DEVICES)]
    cells: dict[str, _MatrixCells] = defaultdict(dict)
    answers = comparison.matrix[["problem", "tuned_on", "run_on", "outcome", "slowdown"]]
    answers = answers[answers["problem"].isin(shown)]
    for problem, tuned_on, run_on, outcome, slowdown in answers.to_numpy():
        cells[problem][tuned_on, run_on] = _outcome(outcome, slowdown)
    portable, notes = _by_problem(comparison.portable), _by_problem(comparison.notes)
    found = []
    for problem, winners in _by_problem(comparison.winners).items():
        remarks = [_advice(row) for row in portable[problem]]
        if len(winners) > MATRIX_DEVICES:
            remarks.append(f"Above {MATRIX_DEVICES} devices the matrix is in --csv and --json.")
        if "not measured" in cells[problem].values():
            remarks.append("To fill the gaps, tune with --also REPORT on those devices.")
        remarks += [f"Note: {row.note}" for row in notes[problem]]
        matrix = _matrix(winners, cells[problem]) if cells[problem] else None
        found.append(Section(problem, _winners(winners, format_time), matrix, remarks))
    return found


def overview(comparison: Comparison, format_time: FormatTime) -> Table:
    """One line per problem: the size to ship, or on a single device its winner."""
    if comparison.portable.empty:
        return Table(
            ["Problem", "Winner", "Gain", "Time", "Device"],
            [
                [w.problem, _candidate(w), _ratio(w.speedup), _time(w, format_time), w.device]
                for winners in _by_problem(comparison.winners).values()
                for w in winners
            ],
        )
    portable, rows = _by_problem(comparison.portable), []
    for problem, winners in _by_problem(comparison.winners).items():
        if portable[problem]:
            (row,) = portable[problem]
            cells = [_candidate(row), _ratio(row.worst_slowdown)]
            cells.append(_ratio(row.default_worst_slowdown))
        else:
            cells = [_candidate(winners[0]), _BLANK, _ratio(winners[0].speedup)]
        rows.append([problem, *cells, str(len(winners))])
    return Table(["Problem", "Size to ship", "Worst case", "Default's worst", "Devices"], rows)


def verdicts(comparison: Comparison, format_time: FormatTime) -> Table:
    """One line per verdict."""
    rows = []
    for row in _rows(comparison.verdicts):
        times = [_BLANK if math.isnan(t) else format_time(t) for t in (row.before_us, row.after_us)]
        ratio = _ratio(row.ratio)
        if row.low < row.high:
            ratio += f" ({row.low:.2f}–{row.high:.2f})"
        change = f"{row.before_report} to {row.after_report}"
        if row.before_driver != row.after_driver:
            change += f", driver {row.before_driver} to {row.after_driver}"
        rows.append([row.problem, row.verdict, ratio, *times, row.device, change, row.reason])
    headers = ["Problem", "Verdict", "Time ratio", "Before", "After", "Device", "Reports", "Why"]
    return _without_empty_columns(headers, rows)


def candidate_text(local_size: str, parameters: str) -> str:
    """Such as `16x16 TILE=4`, or `none` where a run has no winner."""
    size = "" if local_size == UNKNOWN and parameters else local_size
    return f"{size} {parameters}".strip() or "none"


def _rows(table: pd.DataFrame) -> list[Any]:
    return list(table.astype(object).itertuples(index=False))


def _by_problem(table: pd.DataFrame) -> dict[str, list[Any]]:
    groups = defaultdict(list)
    for row in _rows(table):
        groups[row.problem].append(row)
    return groups


def _winners(winners: list[Any], format_time: FormatTime) -> Table:
    rows = [
        [
            f"{number}. {w.device}" if len(winners) > 1 else w.device,
            _candidate(w),
            _time(w, format_time),
            _words(w.default_status) if math.isnan(w.default_us) else format_time(w.default_us),
            _ratio(w.speedup),
            _BLANK if math.isnan(w.bandwidth_gb_s) else f"{w.bandwidth_gb_s:,.1f} GB/s",
        ]
        for number, w in enumerate(winners, 1)
    ]
    headers = ["Device", "Winner", "Time", "Default", "Gain", "Bandwidth"]
    return _without_empty_columns(headers, rows)


def _matrix(winners: list[Any], cells: _MatrixCells) -> Table:
    def name(number: int, local_size: str) -> str:
        return f"{number}'s {'winner' if local_size == UNKNOWN else local_size}"

    return Table(
        ["Slowdown of", *(f"on {number}" for number in range(1, len(winners) + 1))],
        [
            [name(number, w.local_size), *(cells[w.device, to.device] for to in winners)]
            for number, w in enumerate(winners, 1)
            if w.local_size
        ],
    )


def _advice(row: Any) -> str:
    if not row.local_size:
        return f"No size was measured and right on all {row.devices} devices."
    where = f", on {row.worst_device}" if row.worst_slowdown >= _VISIBLE_RATIO else ""
    advice = (
        f"Ship {_candidate(row)}: at worst {_ratio(row.worst_slowdown)} a winner's time{where} "
        f"(best of {row.shared_candidates:,} timed on every device)."
    )
    if row.default_worst_slowdown * _VISIBLE_RATIO < row.worst_slowdown:
        advice += f" The default does better: at worst {_ratio(row.default_worst_slowdown)}."
    return advice


def _without_empty_columns(headers: list[str], rows: list[list[str]]) -> Table:
    kept = [i for i in range(len(headers)) if any(row[i] not in ("", _BLANK) for row in rows)]
    return Table([headers[i] for i in kept], [[row[i] for i in kept] for row in rows])


def _outcome(outcome: str, slowdown: float) -> str:
    if math.isnan(slowdown):
        return _words(outcome)
    return ("~" if outcome == "pruned" else "") + _ratio(slowdown)


def _candidate(row: Any) -> str:
    return candidate_text(row.local_size, row.parameters)


def _time(row: Any, format_time: FormatTime) -> str:
    return _BLANK if math.isnan(row.median_us) else format_time(row.median_us)


def _ratio(value: float) -> str:
    return _BLANK if math.isnan(value) else f"{value:.2f}×"


def _words(status: str) -> str:
    return status.replace("_", " ") or _BLANK
