"""Turns the text of report cells, as we or a spreadsheet wrote them, into checked values."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from autotune.errors import ReportError
from autotune.report.table import COLUMNS, FORMULA_STARTS
from autotune.sizes import format_size

TIMED = ("ok", "pruned")
STATUSES = (*TIMED, "wrong", "refused", "crashed", "timeout", "build_failed")
COUNTS = ("compute_units", "kernel_limit", "preferred_multiple", "bytes")
UNKNOWN = "unknown"

Cells = NDArray[np.object_]
Times = NDArray[np.float64]

_PLAIN_SIZE = re.compile(r"[1-9][0-9]{0,17}(x[1-9][0-9]{0,17}){0,2}")
_WHOLE = re.compile(r"(\d{1,18}|\d{1,3}([.,'\s]\d{3}){1,5})([.,]0{1,2})?")
_DECIMAL = {
    mark: re.compile(rf"(\d+|[1-9]\d?\d?([{group}'\s]\d{{3}})+)?([{mark}]\d*)?([eE][-+]?\d+)?")
    for mark, group in (".,", ",.")
}


class _BadCell(Exception):
    def __init__(self, row: int, column: str, problem: str) -> None:
        self.row, self.column, self.problem = row, column, problem


def normalise(columns: Mapping[str, Cells], locate: Callable[[int], str]) -> pd.DataFrame:
    """Check columns of text and give all `COLUMNS`; `locate` names a row for a message."""
    blank = np.array([""], dtype=object).repeat(len(columns["status"]))
    try:
        values = {
            name: _each_distinct(name, columns.get(name, blank))
            for name in COLUMNS
            if name not in ("median_us", "samples_us")
        }
        timed = np.isin(values["status"], TIMED)
        values["median_us"], values["samples_us"] = _times(
            np.where(timed, columns["median_us"], ""),
            np.where(timed, columns["samples_us"], ""),
            timed,
        )
    except _BadCell as bad:
        cell = columns[bad.column][bad.row]
        raise ReportError(
            f"{locate(bad.row)}: {bad.column} is {cell[:60]!r}, {bad.problem}."
        ) from None
    return pd.DataFrame(
        {name: pd.Series(values[name], dtype=values[name].dtype) for name in COLUMNS}, copy=False
    )


def _each_distinct(name: str, cells: Cells) -> Any:
    """Most columns hold a handful of values, so each is cleaned, and kept in memory, once."""
    # Rows come problem by problem, so most cells only repeat the one above.
    starts = np.concatenate([[True], cells[1:] != cells[:-1]])
    codes, distinct = pd.factorize(cells[starts])
    codes = codes[starts.cumsum() - 1]
    clean = _CLEANERS.get(name, _text)
    values: list[Any] = []
    try:
        for cell in distinct.tolist():
            values.append(clean(cell.strip()))
    except ValueError as error:
        raise _BadCell(int(np.argmax(codes == len(values))), name, str(error)) from None
    if name in COUNTS:
        return pd.array(values, dtype="Int64").take(codes)
    return np.array(values, dtype=object)[codes]


def _text(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and cell[1:].startswith(FORMULA_STARTS) else cell


def _name(cell: str) -> str:
    if not cell:
        raise ValueError("but every row needs one. Fill it in, or delete the row")
    return _text(cell).replace("\N{NO-BREAK SPACE}", " ")


def _whole(cell: str) -> int:
    match = _WHOLE.fullmatch(cell)
    if not match:
        raise ValueError("but must be a whole number with all its digits. Format it as text")
    if re.fullmatch(r"\d+[.,]000", cell):
        raise ValueError("which may have decimals or thousands. Write it without a separator")
    return int(re.sub(r"\D", "", match[1]))


def _size(cell: str) -> str:
    if _PLAIN_SIZE.fullmatch(cell):
        return cell
    # Not sizes.parse_size: in a spreadsheet 1,024 is one number and not two sides.
    sides = [side.strip() for side in re.split("[xX×]", cell)]
    if len(sides) <= 3 and all(map(_WHOLE.fullmatch, sides)):
        size = tuple(map(_whole, sides))
        if min(size) > 0:
            return format_size(size)
    raise ValueError("but must be a size with all its digits. Write it like 1024 or 16x16")


def _size_or(*words: str) -> Callable[[str], str]:
    # Reports of one problem list the same sizes, so most have been seen in an earlier file.
    return lru_cache(2**15)(lambda cell: cell.lower() if cell.lower() in words else _size(cell))


def _one_of(*words: str) -> Callable[[str], str]:
    def clean(cell: str) -> str:
        if cell.lower() not in words:
            raise ValueError(f"but must be one of {', '.join(w or 'empty' for w in words)}")
        return cell.lower()

    return clean


def _flag(cell: str) -> str:
    word = _one_of("yes", "true", "no", "false", "")(cell)
    return "yes" if word in ("yes", "true") else ""


def _parameters(cell: str) -> str:
    pairs = _text(cell).split()
    if not all("=" in pair for pair in pairs):
        raise ValueError("but must be written like TILE=4 VEC=2")
    return " ".join(pairs)


def _source(cell: str) -> str:
    if re.fullmatch(r"[\d.,]+E[-+]\d+", cell):
        raise ValueError("which a spreadsheet rounded as a number. Import the column as text")
    return _text(cell).lower()


_CLEANERS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(COUNTS, lambda cell: _whole(cell) if cell else None),
    "device": _name,
    "device_type": lambda cell: _text(cell).lower(),
    "kernel": _name,
    "global_size": _size_or(UNKNOWN),
    "local_size": _size_or("default"),
    "launch_size": _size_or(""),
    "axis_limits": _size_or(""),
    "driver_choice": _size_or("", UNKNOWN),
    "status": _one_of(*STATUSES),
    "role": _one_of("winner", "tied", "finalist", ""),
    "parameters": _parameters,
    "source": _source,
    "beyond_kernel_limit": _flag,
    "cold": _flag,
}


def _times(medians: Cells, samples: Cells, timed: NDArray[np.bool_]) -> tuple[Times, Cells]:
    """The medians as numbers, and the samples with decimal points."""
    # A spreadsheet formats a lone sample as it does the median, so that one is no witness.
    lone = timed & (samples == medians)
    texts = [" ".join(c.replace(",", ".").split()) for c in np.where(lone, "", samples).tolist()]
    low, high = _sample_ranges(texts)

    marks = ".," if "," in "".join(medians) else "."
    readings = [_decimals(medians, mark) for mark in marks]
    # A misread separator is a factor of 1,000, far more than samples stray from their median.
    faults = [timed & ~((times > low / 30) & (times < high * 30)) for times in readings]
    best = int(np.argmin([fault.sum() for fault in faults]))
    times = readings[best]
    if faults[best].any():
        row = int(faults[best].argmax())
        if 0 < times[row] < np.inf:
            problem = "far from the row's samples. Check its decimal and thousands separators"
        else:
            problem = "but an ok or pruned row needs a time above 0, written like the others"
        raise _BadCell(row, "median_us", problem)
    if len(marks) == 2 and not faults[1 - best].any():
        row = next(row for row, cell in enumerate(medians) if "," in cell)
        problem = "where the comma may mark decimals or thousands. Save with decimal points"
        raise _BadCell(row, "median_us", problem)
    samples = np.array(texts, dtype=object)
    samples[lone] = [repr(time) for time in times[lone].tolist()]
    return times, samples


def _sample_ranges(samples: list[str]) -> tuple[Times, Times]:
    """Each row's least and greatest sample; 0 and infinity where it has none."""
    counts = np.array([cell.count(" ") + 1 if cell else 0 for cell in samples])
    values = _floats(" ".join(samples).split())
    ends = counts.cumsum()
    bad = ~((values >= 0) & (values < np.inf))
    if bad.any():
        row = int(np.searchsorted(ends, bad.argmax(), side="right"))
        raise _BadCell(row, "samples_us", "but must be times with spaces between, like 1.5 1.6")
    low, high = np.zeros(len(samples)), np.full(len(samples), np.inf)
    starts = (ends - counts)[counts > 0]
    low[counts > 0] = np.minimum.reduceat(values, starts)
    high[counts > 0] = np.maximum.reduceat(values, starts)
    return low, high


def _decimals(cells: Cells, mark: str) -> Times:
    """Read with `mark` as the decimal separator; NaN where a cell cannot be."""
    times = np.full(len(cells), np.nan)
    if mark == ".":
        times = _floats([cell or "nan" for cell in cells.tolist()])
    for row in np.flatnonzero(np.isnan(times) & (cells != "")):
        if _DECIMAL[mark].fullmatch(cells[row].strip()):
            times[row] = _float(re.sub(rf"[^-+\deE{mark}]", "", cells[row]).replace(",", "."))
    return times


def _floats(texts: Sequence[str]) -> Times:
    try:
        return np.array(texts, np.float64)
    except ValueError:
        return np.array([_float(text) for text in texts], np.float64)


def _float(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan
