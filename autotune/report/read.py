"""Reads reports of any format into one table."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from autotune.errors import ReportError
from autotune.report.files import find_reports, read_text
from autotune.report.foreign import read_json, read_records
from autotune.report.sheet import read_sheet
from autotune.report.table import REQUIRED


def read_reports(paths: Iterable[str | Path]) -> pd.DataFrame:
    """CSVs, Kernel Tuner caches, T4 files and folders of them, as `COLUMNS` plus `report`.

    Missing text is "", a missing time NaN and a missing count `pd.NA`.
    """
    return join([read_report(path) for path in find_reports(paths)])


def read_report(path: Path) -> pd.DataFrame:
    text = read_text(path)
    read = read_json if re.match(r"\s*\{", text) else read_sheet
    return _named(read(text, str(path)), str(path))


def read_frame(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """Check a caller's table, such as `Result.trials`, as a file would be."""
    if missing := [column for column in REQUIRED if column not in frame.columns]:
        raise ReportError(f"{name} lacks {', '.join(missing)}. Pass a table like Result.trials.")
    if frame.empty:
        raise ReportError(f"{name} has no rows. Leave it out.")
    records = frame.astype(object).where(frame.notna(), None).to_dict("records")
    table = read_records(records, name)
    if "report" in frame.columns:
        return table.assign(report=frame["report"].astype(str).to_numpy())
    return _named(table, name)


def join(tables: list[pd.DataFrame]) -> pd.DataFrame:
    if not tables:
        raise ReportError("No report was given. Name a file or a folder.")
    return pd.concat(tables, ignore_index=True)


def _named(table: pd.DataFrame, name: str) -> pd.DataFrame:
    return table.assign(report=pd.Series(name, index=table.index, dtype=object))
