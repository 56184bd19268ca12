"""Reads a report's medians and samples, with decimal points or decimal commas."""

import re
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from autotune.report.table import RawTable, TextColumn

MAX_STRAY = 30
"""A median may lie this many times outside its samples; a misread separator makes it 1,000."""

# A number by its decimal mark; the other mark, an apostrophe or a space may group thousands.
_NUMBER = {
    mark: re.compile(rf"\+?(\d+|[1-9]\d?\d?([{other}'\s]\d{{3}})+)?([{mark}]\d*)?([eE][-+]?\d+)?")
    for mark, other in (".,", ",.")
}
_NO_TIME = "but an ok or pruned row needs a time above 0, written like the others"
_FAR = "far from the row's samples. Save with decimal points and no thousands separators"
_UNSETTLED = "where the comma may mark decimals or thousands. Save with decimal points"
_BAD_SAMPLES = "but must be times with spaces between, like 1.5 1.6"

Times = NDArray[np.float64]


def parse_times(raw: RawTable, timed: NDArray[np.bool_]) -> tuple[Times, TextColumn]:
    """The `timed` rows' medians as numbers, and their samples as text with decimal points."""
    medians = np.where(timed, raw.columns["median_us"], "")
    # A spreadsheet formats a lone sample as it does the median, so that one is no witness.
    lone = timed & (raw.columns["samples_us"] == medians)
    witnesses = np.where(timed & ~lone, raw.columns["samples_us"], "").tolist()
    samples = np.array([" ".join(cell.replace(",", ".").split()) for cell in witnesses], object)
    least_us, most_us = _sample_ranges(raw, samples)

    mark = _decimal_mark(raw, medians, samples)
    medians_us = _numbers(medians, mark)
    is_time = (medians_us > 0) & (medians_us < np.inf)
    is_near = (medians_us > least_us / MAX_STRAY) & (medians_us < most_us * MAX_STRAY)
    for is_right, complaint in ((is_time, _NO_TIME), (is_near, _FAR)):
        if bad_rows := np.flatnonzero(timed & ~is_right).tolist():
            raise raw.error(bad_rows[0], "median_us", complaint)
    samples[lone] = [repr(us) for us in medians_us[lone].tolist()]
    return medians_us, samples


def _decimal_mark(raw: RawTable, medians: TextColumn, samples: TextColumn) -> str:
    """One mark for the whole file: that of the first median which can be read only one way."""
    if "," not in "".join(medians):
        return "."
    for cell in medians:
        marks = [mark for mark, number in _NUMBER.items() if number.fullmatch(cell.strip())]
        if len(marks) == 1:
            return marks[0]
    # All are like 1,234. We write three decimals, but only samples can confirm that these are.
    with_comma = [row for row, cell in enumerate(medians) if "," in cell]
    if not any(samples[with_comma]):
        raise raw.error(with_comma[0], "median_us", _UNSETTLED)
    return ","


def _numbers(cells: TextColumn, mark: str) -> Times:
    """NaN for a cell that is no number with this decimal mark."""
    if mark == ".":
        with suppress(ValueError):  # a clean file needs no look at each cell
            return np.array([cell or "nan" for cell in cells.tolist()], np.float64)
    texts = [cell if _NUMBER[mark].fullmatch(cell.strip()) else "" for cell in cells.tolist()]
    return _floats([re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", ".") for text in texts])


def _sample_ranges(raw: RawTable, samples: TextColumn) -> tuple[Times, Times]:
    """Each row's least and greatest sample; 0 and infinity where it has none."""
    counts = np.array([cell.count(" ") + 1 if cell else 0 for cell in samples.tolist()])
    samples_us = _floats(" ".join(samples).split())
    is_time = (samples_us >= 0) & (samples_us < np.inf)
    if not is_time.all():
        rows = np.arange(len(samples)).repeat(counts)
        raise raw.error(rows[~is_time][0], "samples_us", _BAD_SAMPLES)
    least_us, most_us = np.zeros(len(samples)), np.full(len(samples), np.inf)
    starts = (counts.cumsum() - counts)[counts > 0]
    least_us[counts > 0] = np.minimum.reduceat(samples_us, starts)
    most_us[counts > 0] = np.maximum.reduceat(samples_us, starts)
    return least_us, most_us


def _floats(texts: list[str]) -> Times:
    """NaN for a text that is no number."""
    try:
        return np.array(texts, np.float64)
    except ValueError:
        return np.array([_float(text) for text in texts], np.float64)


def _float(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan
