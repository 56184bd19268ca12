"""Writes the files that `tune` and `compare` are asked for.

`tune` imports this module, so pandas and Jinja2 load only for the outputs that need them.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from autotune.outputs import refuse_same_file
from autotune.report.files import COMPARISON_CSV, PAGE
from autotune.report.formats.csv import REPORT_CSV, write_csv
from autotune.report.formats.t4 import T4_FILE, write_t4
from autotune.report.table import COLUMNS, Row

if TYPE_CHECKING:
    from autotune.report.compare.comparison import Comparison


def check_reports(
    inputs: Sequence[Path], *, csv: Path | None, html: Path | None, t4: Path | None
) -> None:
    """Raise now if `write_reports` would destroy a file."""
    refuse_same_file([csv, html, t4], inputs)
    REPORT_CSV.check(csv)
    PAGE.check(html)
    T4_FILE.check(t4)


def write_reports(
    rows_by_result: Sequence[Sequence[Row]],
    *,
    csv: Path | None = None,
    html: Path | None = None,
    t4: Path | None = None,
) -> None:
    """Write the rows of tuning results to each path that is given."""
    all_rows = [row for rows in rows_by_result for row in rows]
    if csv:
        write_csv(all_rows, csv)
    if t4:
        write_t4(all_rows, t4)
    if html:
        import pandas as pd

        from autotune.report.compare.comparison import compare
        from autotune.report.page.html import write_html

        # A table each, so that two results of one problem are two runs and not repeated rows.
        tables = [pd.DataFrame(rows, columns=list(COLUMNS)) for rows in rows_by_result]
        write_html(compare(tables), html)


def compare_and_write(
    reports: Sequence[Path],
    *,
    tolerance: float | None,
    size_names: Sequence[str],
    csv: Path | None,
    html: Path | None,
) -> "Comparison":
    """Compare the reports and write to each path that is given; `None` is the usual tolerance."""
    from autotune.report.compare.comparison import compare
    from autotune.report.compare.export import write_comparison_csv
    from autotune.report.compare.runs import TOLERANCE

    # Before the work, and before the first of two outputs is written.
    refuse_same_file([csv, html])
    COMPARISON_CSV.check(csv)
    PAGE.check(html)
    comparison = compare(
        reports, tolerance=TOLERANCE if tolerance is None else tolerance, size_names=size_names
    )
    if csv:
        write_comparison_csv(comparison, csv)
    if html:
        from autotune.report.page.html import write_html

        write_html(comparison, html)
    return comparison
