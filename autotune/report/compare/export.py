"""A comparison as JSON values or as one CSV."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from autotune.errors import ReportError
from autotune.report.compare.comparison import Comparison
from autotune.report.files import write_file
from autotune.report.read import read_report
from autotune.report.table import escape_formula

TABLES = ("winners", "matrix", "portable", "verdicts", "notes")


def as_json(comparison: Comparison) -> dict[str, list[dict[Any, Any]]]:
    return {name: _records(getattr(comparison, name)) for name in TABLES}


def write_summary_csv(comparison: Comparison, path: Path) -> None:
    """The tables one under another; the `record` column says which one a row is from."""
    keep_reports([path])
    columns = dict.fromkeys(c for name in TABLES for c in getattr(comparison, name).columns)
    text = io.StringIO()
    # With this line ending the writer also quotes a lone CR, which would split a row.
    writer = csv.DictWriter(text, ["record", *columns], lineterminator="\r\n")
    writer.writeheader()
    for name, records in as_json(comparison).items():
        for record in records:
            writer.writerow(
                {"record": name} | {c: escape_formula(cell) for c, cell in record.items()}
            )
    write_file(path, text.getvalue().encode(errors="replace"))


def keep_reports(outputs: Iterable[Path]) -> None:
    """Refuse to write over a report, as `--csv *.csv` would, or twice to one file."""
    seen = set()
    for path in outputs:
        if path.resolve() in seen:
            raise ReportError(f"{path} is named for two outputs. Give each its own file.")
        seen.add(path.resolve())
        if _is_report(path):
            raise ReportError(f"{path} is a report and would be overwritten. Name another file.")


def _is_report(path: Path) -> bool:
    try:
        return path.is_file() and not read_report(path).empty
    except (ReportError, OSError):
        return False


def _records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    present = table.notna() & ~table.isin([np.inf])
    return table.astype(object).where(present, None).to_dict("records")
