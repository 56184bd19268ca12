"""Keeps an output from replacing a report, which may have taken hours to measure."""

from collections.abc import Iterable
from pathlib import Path

from autotune.errors import ReportError
from autotune.report.read import read_report


def refuse_overwriting(outputs: Iterable[Path]) -> None:
    """Raise if an output is a report, as with `--csv *.csv`, or is named twice."""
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
