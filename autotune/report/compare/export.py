"""A comparison as JSON values or as one CSV."""

import csv
import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from autotune.report.compare.comparison import Comparison
from autotune.report.files import COMPARISON_CSV
from autotune.report.table import escape_formula

TABLES = ("winners", "matrix", "portable", "verdicts", "notes")


def as_json(comparison: Comparison) -> dict[str, list[dict[Any, Any]]]:
    """Each table as a list of objects, with `None` for an unknown number."""
    return {name: _records(getattr(comparison, name)) for name in TABLES}


def write_comparison_csv(comparison: Comparison, path: Path) -> None:
    """The tables one under another; the `record` column says which one a row is from."""
    tables = [getattr(comparison, name) for name in TABLES]
    columns = dict.fromkeys(column for table in tables for column in table.columns)
    text = io.StringIO()
    # With this line ending the writer also quotes a lone CR, which would split a row.
    writer = csv.DictWriter(text, ["record", *columns], lineterminator="\r\n")
    writer.writeheader()
    for name, records in as_json(comparison).items():
        for record in records:
            cells = {column: escape_formula(cell) for column, cell in record.items()}
            writer.writerow({"record": name} | cells)
    COMPARISON_CSV.write(path, text.getvalue().encode(errors="replace"))


def _records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    present = table.notna() & ~table.isin([np.inf])
    return table.astype(object).where(present, None).to_dict("records")
