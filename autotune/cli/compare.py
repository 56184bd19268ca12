"""`autotune compare`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from autotune.cli.output import err, format_time, out, plain, print_json, print_table
from autotune.errors import ReportError

if TYPE_CHECKING:
    from autotune.report.compare.comparison import Comparison

EXIT_SLOWER = 3


def compare(
    reports: Annotated[
        list[Path],
        typer.Argument(
            metavar="REPORT...",
            help="Report CSVs, Kernel Tuner caches, T4 files or folders of them; oldest first.",
        ),
    ],
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a page with heat maps.")
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the tables as one CSV.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
    fail_if_slower: Annotated[
        bool,
        typer.Option(
            "--fail-if-slower",
            help=f"Exit with {EXIT_SLOWER} if a device's later report is slower.",
        ),
    ] = False,
    tolerance: Annotated[
        float | None,
        typer.Option(
            metavar="PERCENT",
            min=0,
            help="A smaller change between reports counts as the same.",
            show_default="3",
        ),
    ] = None,
) -> None:
    """Show which size wins on each device, what it costs on the others, and which to ship."""
    from autotune.report.compare import comparison, export, verdict

    export.keep_reports(path for path in (html, csv) if path)
    fraction = verdict.TOLERANCE if tolerance is None else tolerance / 100
    result = comparison.compare(reports, tolerance=fraction)
    if csv:
        export.write_summary_csv(result, csv)
    if html:
        from autotune.report.page.html import write_html

        write_html(result, html)
    if json:
        print_json(export.as_json(result))
    else:
        _print(result)
    for path in filter(None, (csv, html)):
        err.print(plain(f"Wrote {path}"))
    if fail_if_slower:
        _gate(result)


def _print(result: "Comparison") -> None:
    from autotune.report.compare import summary

    for section in summary.sections(result, format_time):
        print_table(section.winners.headers, section.winners.rows, title=section.problem)
        if section.matrix:
            print_table(section.matrix.headers, section.matrix.rows)
        out.print("".join(plain(line).replace("\n", " ") + "\n" for line in section.remarks))
    verdicts = summary.verdicts(result, format_time)
    if verdicts.rows:
        print_table(verdicts.headers, verdicts.rows, title="Before and after")


def _gate(result: "Comparison") -> None:
    # A gate that compared nothing must not pass.
    if result.verdicts.empty:
        raise ReportError(
            "--fail-if-slower found no two reports of one problem, with one kernel source, from "
            "one device. Name the earlier report and then the later one."
        )
    if slower := (result.verdicts["verdict"] == "slower").sum():
        err.print(f"Slower in {slower} of {len(result.verdicts)} comparisons.")
        raise typer.Exit(EXIT_SLOWER)
