"""Turns the text of report cells, as we or a spreadsheet wrote them, into checked values."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from autotune.report.table import (
    COLUMNS,
    DEFAULT_LAUNCH,
    UNKNOWN,
    RawTable,
    TextColumn,
    unescape_formula,
)
from autotune.sizes import format_size

TIMED = ("ok", "pruned")
STATUSES = (*TIMED, "wrong", "refused", "crashed", "timeout", "build_failed")
COUNTS = ("compute_units", "kernel_limit", "preferred_multiple", "bytes")

Times = NDArray[np.float64]

_PLAIN_SIZE = re.compile(r"[1-9][0-9]{0,17}(x[1-9][0-9]{0,17}){0,2}")
_WHOLE = re.compile(r"(\d{1,18}|\d{1,3}([.,'\s]\d{3}){1,5})([.,]0{1,2})?")
_DECIMAL = {
    mark: re.compile(rf"(\d+|[1-9]\d?\d?([{group}'\s]\d{{3}})+)?([{mark}]\d*)?([eE][-+]?\d+)?")
    for mark, group in (".,", ",.")
}


def parse_cells(raw: RawTable) -> pd.DataFrame:
    """Give all `COLUMNS`, or an error that names a bad cell."""
    values = {name: _parse_column(raw, name) for name in COLUMNS if not name.endswith("_us")}
    timed = np.isin(values["status"], TIMED)
    values["median_us"], values["samples_us"] = _times(raw, timed)
    return pd.DataFrame(
        {name: pd.Series(values[name], dtype=values[name].dtype) for name in COLUMNS}, copy=False
    )


def _parse_column(raw: RawTable, name: str) -> Any:
    """Most columns hold a handful of values, so each is cleaned, and kept in memory, once."""
    cells = raw.columns.get(name)
    if cells is None:
        cells = np.full(len(raw.columns["status"]), "", dtype=object)
    # Rows come problem by problem, so most cells only repeat the one above.
    starts = np.concatenate([[True], cells[1:] != cells[:-1]])
    codes, distinct = pd.factorize(cells[starts])
    codes = codes[starts.cumsum() - 1]
    clean = _CLEANERS.get(name, unescape_formula)
    values: list[Any] = []
    try:
        for cell in distinct.tolist():
            values.append(clean(cell.strip()))
    except ValueError as error:
        raise raw.error(int(np.argmax(codes == len(values))), name, str(error)) from None
    if name in COUNTS:
        return pd.array(values, dtype="Int64").take(codes)
    return np.array(values, dtype=object)[codes]


def _name(cell: str) -> str:
    if not cell:
        raise ValueError("but every row needs one. Fill it in, or delete the row")
    return unescape_formula(cell).replace("\N{NO-BREAK SPACE}", " ")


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
    pairs = unescape_formula(cell).split()
    if not all("=" in pair for pair in pairs):
        raise ValueError("but must be written like TILE=4 VEC=2")
    return " ".join(pairs)


def _source(cell: str) -> str:
    if re.fullmatch(r"[\d.,]+E[-+]\d+", cell):
        raise ValueError("which a spreadsheet rounded as a number. Import the column as text")
    return unescape_formula(cell).lower()


_CLEANERS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(COUNTS, lambda cell: _whole(cell) if cell else None),
    "device": _name,
    "device_type": lambda cell: unescape_formula(cell).lower(),
    "kernel": _name,
    "global_size": _size_or(UNKNOWN),
    "local_size": _size_or(DEFAULT_LAUNCH),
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


def _times(raw: RawTable, timed: NDArray[np.bool_]) -> tuple[Times, TextColumn]:
    """The medians as numbers, and the samples with decimal points."""
    medians = np.where(timed, raw.columns["median_us"], "")
    samples = np.where(timed, raw.columns["samples_us"], "")
    # A spreadsheet formats a lone sample as it does the median, so that one is no witness.
    lone = timed & (samples == medians)
    texts = [" ".join(c.replace(",", ".").split()) for c in np.where(lone, "", samples).tolist()]
    low, high = _sample_ranges(raw, texts)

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
        raise raw.error(row, "median_us", problem)
    if len(marks) == 2 and not faults[1 - best].any():
        row = next(row for row, cell in enumerate(medians) if "," in cell)
        problem = "where the comma may mark decimals or thousands. Save with decimal points"
        raise raw.error(row, "median_us", problem)
    samples = np.array(texts, dtype=object)
    samples[lone] = [repr(time) for time in times[lone].tolist()]
    return times, samples


def _sample_ranges(raw: RawTable, samples: list[str]) -> tuple[Times, Times]:
    """Each row's least and greatest sample; 0 and infinity where it has none."""
    counts = np.array([cell.count(" ") + 1 if cell else 0 for cell in samples])
    values = _floats(" ".join(samples).split())
    ends = counts.cumsum()
    bad = ~((values >= 0) & (values < np.inf))
    if bad.any():
        row = int(np.searchsorted(ends, bad.argmax(), side="right"))
        raise raw.error(row, "samples_us", "but must be times with spaces between, like 1.5 1.6")
    low, high = np.zeros(len(samples)), np.full(len(samples), np.inf)
    starts = (ends - counts)[counts > 0]
    low[counts > 0] = np.minimum.reduceat(values, starts)
    high[counts > 0] = np.maximum.reduceat(values, starts)
    return low, high


def _decimals(cells: TextColumn, mark: str) -> Times:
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
