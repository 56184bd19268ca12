"""The table that a report of any format holds: its columns, and the text in their cells."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from autotune.errors import ReportError
from autotune.sizes import DEFAULT_LAUNCH, Size, parse_size

Row = Mapping[str, str | int | float | None]
TextColumn = NDArray[np.object_]

REQUIRED = (
    "device",
    "device_type",
    "driver",
    "compute_units",
    "kernel",
    "global_size",
    "kernel_limit",
    "preferred_multiple",
    "local_size",
    "status",
    "median_us",
    "samples_us",
)
COLUMNS = (
    *REQUIRED,
    "parameters",
    "role",
    "reason",
    "launch_size",
    "beyond_kernel_limit",
    "driver_choice",
    "source",
    "axis_limits",
    "pad",
    "bytes",
    "cold",
)

UNKNOWN = "unknown"
"""Stands for a kernel's name, a size or a driver's choice that was not recorded."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


@dataclass(frozen=True)
class RawTable:
    """A report's cells as a format found them: text, not yet checked."""

    columns: Mapping[str, TextColumn]
    """Optional columns may be absent."""
    locate: Callable[[int], str]
    """Names a row's file and place, for a message."""

    @classmethod
    def from_rows(cls, rows: Sequence[Mapping[Any, Any]], name: str) -> Self:
        """From Python values, with `None` for an empty cell."""
        columns = {
            column: np.array([_as_cell(row.get(column)) for row in rows], dtype=object)
            for column in COLUMNS
        }
        return cls(columns, lambda row: f"{name}, entry {row + 1}")

    def error(self, row: int, column: str, complaint: str) -> ReportError:
        """An error that names a cell's place and value before the complaint."""
        cell = self.columns[column][row]
        return ReportError(f"{self.locate(row)}: {column} is {cell[:60]!r}, {complaint}.")


def parse_local_size(cell: str) -> Size | None:
    """A checked `local_size` cell; `None` is the default launch, or a size that is unknown."""
    return None if cell in (DEFAULT_LAUNCH, UNKNOWN) else parse_size(cell)


def parse_parameters(cell: str) -> dict[str, str]:
    """A `parameters` cell such as `TILE=4 VEC=2`."""
    pairs = (pair.partition("=") for pair in cell.split())
    return {name: value for name, _, value in pairs}


def escape_formula(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def unescape_formula(cell: str) -> str:
    """Undo `escape_formula`."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell


def _as_cell(value: object) -> str:
    # JSON can hold half a surrogate pair, which no output could encode.
    return "" if value is None else str(escape_formula(value)).encode(errors="replace").decode()
