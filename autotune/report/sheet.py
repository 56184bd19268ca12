"""Finds the table in a report CSV, which may have been through a spreadsheet."""

import csv
import io
import itertools
import re

import numpy as np
import pandas as pd

from autotune.errors import ReportError
from autotune.report.cells import normalise
from autotune.report.table import COLUMNS, REQUIRED

HEADER_WITHIN_LINES = 50


def read_sheet(text: str, name: str) -> pd.DataFrame:
    file = io.StringIO(text, newline="")
    above, delimiter, header = _find_header(list(itertools.islice(file, HEADER_WITHIN_LINES)), name)
    file.seek(0)
    reader = csv.reader(
        itertools.islice(file, above + 1, None),
        delimiter=delimiter,
        skipinitialspace=True,
        strict=True,
    )
    width, status = len(header), header.index("status")
    needed = 1 + max(map(header.index, REQUIRED))
    cells: list[str] = []
    lines = []
    try:
        for row in reader:
            line = above + 1 + reader.line_num
            if len(row) != width or row[status] != "ok":
                # Joining reports with `cat` repeats the header.
                if not "".join(row).strip() or (len(row) == width and _is_header(row, header)):
                    continue
                if len(row) < needed or "".join(row[width:]).strip():
                    raise ReportError(
                        f"{name}, line {line}: the header has {width} cells, this row {len(row)}. "
                        f"Complete or delete the row, and quote cells that hold {delimiter!r}."
                    )
                row = (row + [""] * width)[:width]
            cells += row
            lines.append(line)
    except csv.Error as error:
        raise ReportError(
            f"{name}, line {above + 1 + reader.line_num}: {error}. Check the quotes up to there."
        ) from None
    if not lines:
        raise ReportError(f"{name} has a header but no rows. Write it again with `tune --csv`.")
    table = np.array(cells, dtype=object).reshape(-1, width)
    columns = {column: table[:, header.index(column)] for column in COLUMNS if column in header}
    return normalise(columns, lambda row: f"{name}, line {lines[row]}")


def _column(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip(' \t\r\n"\ufeff').lower())


def _is_header(row: list[str], header: list[str]) -> bool:
    return all(_column(cell) == column for cell, column in zip(row, header, strict=True))


def _find_header(lines: list[str], name: str) -> tuple[int, str, list[str]]:
    """The line and delimiter that give the most report columns, and that line's columns."""
    found, above, delimiter = 0, 0, ","
    for (index, line), mark in itertools.product(enumerate(lines), ",;\t|"):
        count = len(set(REQUIRED).intersection(map(_column, line[:10_000].split(mark))))
        if count > found:
            found, above, delimiter = count, index, mark
        if found == len(REQUIRED):
            break
    if not found:
        raise ReportError(
            f"{name} is not a report: its first {HEADER_WITHIN_LINES} lines have no header with "
            f"the columns {', '.join(REQUIRED)}. Write one with `autotune tune --csv`."
        )
    (cells,) = csv.reader([lines[above][:10_000]], delimiter=delimiter, skipinitialspace=True)
    header = [_column(cell) for cell in cells]
    if missing := [column for column in REQUIRED if column not in header]:
        raise ReportError(
            f"{name} lacks the column{'s' * (len(missing) > 1)} {', '.join(missing)}. "
            "Restore what is missing, or write the report again with `autotune tune --csv`."
        )
    if twice := [column for column in COLUMNS if header.count(column) > 1]:
        raise ReportError(f"{name} has the column {twice[0]} twice. Delete or rename one.")
    return above, delimiter, header
