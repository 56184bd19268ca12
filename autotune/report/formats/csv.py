"""Our report CSV. One that is read may have been through a spreadsheet."""

import csv
import io
import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from autotune.errors import ReportError
from autotune.outputs import OutputKind
from autotune.report.files import ReportFile
from autotune.report.table import COLUMNS, REQUIRED, RawTable, Row, escape_formula

HEADER_WITHIN_LINES = 50
MAX_HEADER_CHARACTERS = 10_000
DELIMITERS = ",;\t|"
REPORT_CSV = OutputKind("a report CSV", ",".join(REQUIRED))


@dataclass(frozen=True)
class _HeaderLine:
    number: int
    """Counted from 1."""
    delimiter: str
    columns: list[str]


def write_csv(rows: Iterable[Row], path: Path) -> None:
    """Write all `COLUMNS` of the rows, as UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    writer.writerows([escape_formula(row[column]) for column in COLUMNS] for row in rows)
    REPORT_CSV.write(path, text.getvalue().encode())


def recognises(file: ReportFile) -> bool:
    """Any text but JSON: `read` can say best what a broken CSV lacks."""
    return not file.is_json


def read(file: ReportFile) -> RawTable:
    """The cells below the header, wherever that is and whatever separates them."""
    lines = io.StringIO(file.text, newline="")
    header = _find_header(list(itertools.islice(lines, HEADER_WITHIN_LINES)), file.name)
    lines.seek(0)
    cells, line_numbers = _read_body(
        itertools.islice(lines, header.number, None), header, file.name
    )
    if not line_numbers:
        raise ReportError(
            f"{file.name} has a header but no rows. Write it again with `tune --csv`."
        )
    grid = np.array(cells, dtype=object).reshape(-1, len(header.columns))
    columns = {name: grid[:, at] for at, name in enumerate(header.columns) if name in COLUMNS}
    return RawTable(columns, lambda row: f"{file.name}, line {line_numbers[row]}")


def _read_body(lines: Iterable[str], header: _HeaderLine, name: str) -> tuple[list[str], list[int]]:
    """All cells, row after row, and the line on which each row ends."""
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    width, status = len(header.columns), header.columns.index("status")
    least_width = 1 + max(map(header.columns.index, REQUIRED))
    cells: list[str] = []
    line_numbers = []
    try:
        for row in reader:
            line = header.number + reader.line_num
            # Most rows are complete and ok, and need no closer look.
            if len(row) != width or row[status] != "ok":
                if _is_blank(row) or _repeats(header, row):
                    continue
                if len(row) < least_width or not _is_blank(row[width:]):
                    raise ReportError(
                        f"{name}, line {line}: the header has {width} cells, this row {len(row)}. "
                        "Complete or delete the row, and quote cells that hold "
                        f"{header.delimiter!r}."
                    )
                row = (row + [""] * width)[:width]
            cells += row
            line_numbers.append(line)
    except csv.Error as error:
        raise ReportError(
            f"{name}, line {header.number + reader.line_num}: {error}. "
            "Check the quotes up to there."
        ) from None
    return cells, line_numbers


def _is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def _repeats(header: _HeaderLine, row: list[str]) -> bool:
    """Joining reports with `cat` repeats the header."""
    if len(row) != len(header.columns):
        return False
    return all(_column_name(cell) == name for cell, name in zip(row, header.columns, strict=True))


def _column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip(' \t\r\n"\ufeff').lower())


def _find_header(lines: list[str], name: str) -> _HeaderLine:
    """The line and delimiter that give the most required columns."""
    lines = [line[:MAX_HEADER_CHARACTERS] for line in lines]
    most, best_index, best_delimiter = 0, 0, ","
    for (index, line), delimiter in itertools.product(enumerate(lines), DELIMITERS):
        count = len(set(REQUIRED).intersection(map(_column_name, line.split(delimiter))))
        if count > most:
            most, best_index, best_delimiter = count, index, delimiter
        if most == len(REQUIRED):
            break
    if not most:
        raise ReportError(
            f"{name} is not a report: its first {HEADER_WITHIN_LINES} lines have no header with "
            f"the columns {', '.join(REQUIRED)}. Write one with `autotune tune --csv`."
        )
    (cells,) = csv.reader([lines[best_index]], delimiter=best_delimiter, skipinitialspace=True)
    columns = [_column_name(cell) for cell in cells]
    if missing := [column for column in REQUIRED if column not in columns]:
        noun = "columns" if len(missing) > 1 else "column"
        raise ReportError(
            f"{name} lacks the {noun} {', '.join(missing)}. "
            "Restore what is missing, or write the report again with `autotune tune --csv`."
        )
    if twice := [column for column in COLUMNS if columns.count(column) > 1]:
        raise ReportError(f"{name} has the column {twice[0]} twice. Delete or rename one.")
    return _HeaderLine(best_index + 1, best_delimiter, columns)
