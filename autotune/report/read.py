"""Reads reports of any format into one table."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from autotune.errors import ReportError
from autotune.report.cells import parse_cells
from autotune.report.files import find_reports, read_file
from autotune.report.formats.registry import format_of
from autotune.report.table import REQUIRED, RawTable


def read_reports(paths: Iterable[str | Path]) -> pd.DataFrame:
    """Reports of any format, and folders of them, as `COLUMNS` plus `report`.

    Missing text is "", a missing time NaN and a missing count `pd.NA`.
    """
    return concatenate([read_report(path) for path in find_reports(paths)])


def read_report(path: Path, size_names: Sequence[str] = ()) -> pd.DataFrame:
    """One file, in whichever format its content shows."""
    file = replace(read_file(path), size_names=size_names)
    return _named(parse_cells(format_of(file).read(file)), file.name)


def read_frame(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """Check a caller's table, such as `Result.trials`, as a file would be."""
    if missing := [column for column in REQUIRED if column not in frame.columns]:
        raise ReportError(f"{name} lacks {', '.join(missing)}. Pass a table like Result.trials.")
    if frame.empty:
        raise ReportError(f"{name} has no rows. Leave it out.")
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    table = parse_cells(RawTable.from_rows(rows, name))
    if "report" in frame.columns:
        return table.assign(report=frame["report"].astype(str).to_numpy())
    return _named(table, name)


def concatenate(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The tables one under another; there must be at least one."""
    if not tables:
        raise ReportError("No report was given. Name a file or a folder.")
    return pd.concat(tables, ignore_index=True)


def _named(table: pd.DataFrame, name: str) -> pd.DataFrame:
    return table.assign(report=pd.Series(name, index=table.index, dtype=object))
