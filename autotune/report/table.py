"""The report's columns, and writing them as CSV."""

import csv
import io
from collections.abc import Iterable, Mapping
from pathlib import Path

from autotune.report.files import write_file

Row = Mapping[str, str | int | float | None]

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

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def write_csv(rows: Iterable[Row], path: Path) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    writer.writerows([as_text(row[column]) for column in COLUMNS] for row in rows)
    write_file(path, text.getvalue().encode())


def as_text(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
