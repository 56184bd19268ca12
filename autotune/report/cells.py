"""Turns the text of report cells, as we or a spreadsheet wrote them, into checked values."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from autotune.report.table import COLUMNS, UNKNOWN, RawTable, unescape_formula
from autotune.report.times import parse_times
from autotune.sizes import DEFAULT_LAUNCH, format_size

_TIMED_STATUSES = ("ok", "pruned")
_STATUSES = (*_TIMED_STATUSES, "wrong", "refused", "crashed", "timeout", "build_failed")
_COUNT_COLUMNS = ("compute_units", "kernel_limit", "preferred_multiple", "bytes")
_TIME_COLUMNS = ("median_us", "samples_us")

_PLAIN_SIZE = re.compile(r"[1-9][0-9]{0,17}(x[1-9][0-9]{0,17}){0,2}")
# Digits, or groups of three with a separator; then perhaps the .00 of a number format.
_WHOLE = re.compile(r"(\d{1,18}|\d{1,3}([.,'\s]\d{3}){1,5})([.,]0{1,2})?")


def parse_cells(raw: RawTable) -> pd.DataFrame:
    """Give all `COLUMNS`, or an error that names a bad cell."""
    values = {name: _parse_column(raw, name) for name in COLUMNS if name not in _TIME_COLUMNS}
    timed = np.isin(values["status"], _TIMED_STATUSES)
    values["median_us"], values["samples_us"] = parse_times(raw, timed)
    return pd.DataFrame(
        {name: pd.Series(values[name], dtype=values[name].dtype) for name in COLUMNS}, copy=False
    )


def _parse_column(raw: RawTable, name: str) -> Any:
    """Most columns hold a handful of values, so each is parsed, and kept in memory, once."""
    cells = raw.columns.get(name)
    if cells is None:
        cells = np.full(len(raw.columns["status"]), "", dtype=object)
    # Rows come problem by problem, so most cells only repeat the one above.
    starts = np.concatenate([[True], cells[1:] != cells[:-1]])
    codes, distinct = pd.factorize(cells[starts])
    codes = codes[starts.cumsum() - 1]
    parse = _PARSERS.get(name, unescape_formula)
    values: list[Any] = []
    try:
        for cell in distinct.tolist():
            values.append(parse(cell.strip()))
    except ValueError as error:
        first_row = int(np.argmax(codes == len(values)))
        raise raw.error(first_row, name, str(error)) from None
    if name in _COUNT_COLUMNS:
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
    @lru_cache(2**15)
    def parse(cell: str) -> str:
        return cell.lower() if cell.lower() in words else _size(cell)

    return parse


def _one_of(*words: str) -> Callable[[str], str]:
    def parse(cell: str) -> str:
        if cell.lower() not in words:
            raise ValueError(f"but must be one of {', '.join(w or 'empty' for w in words)}")
        return cell.lower()

    return parse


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


_PARSERS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(_COUNT_COLUMNS, lambda cell: _whole(cell) if cell else None),
    "device": _name,
    "device_type": lambda cell: unescape_formula(cell).lower(),
    "kernel": _name,
    "global_size": _size_or(UNKNOWN),
    "local_size": _size_or(DEFAULT_LAUNCH, UNKNOWN),
    "launch_size": _size_or(""),
    "axis_limits": _size_or(""),
    "driver_choice": _size_or("", UNKNOWN),
    "status": _one_of(*_STATUSES),
    "role": _one_of("winner", "tied", "finalist", ""),
    "parameters": _parameters,
    "source": _source,
    "beyond_kernel_limit": _flag,
    "cold": _flag,
}
