"""`autotune compare`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from autotune.cli.output import err, format_time, out, plain, print_json, print_table
from autotune.report.write import compare_and_write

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
    size_names: Annotated[
        str,
        typer.Option(
            metavar="X,Y,Z", help="In other tuners' files, the parameters that hold the local size."
        ),
    ] = "",
) -> None:
    """Show which size wins on each device, what it costs on the others, and which to ship."""
    # These load pandas, which the other commands should not wait for.
    from autotune.report.compare.export import as_json
    from autotune.report.compare.verdicts import count_slower

    fraction = None if tolerance is None else tolerance / 100
    names = size_names.replace(",", " ").split()
    comparison = compare_and_write(
        reports, tolerance=fraction, size_names=names, csv=csv, html=html
    )
    if json:
        print_json(as_json(comparison))
    else:
        _print_tables(comparison)
    for path in filter(None, (csv, html)):
        err.print(plain(f"Wrote {path}"))
    if fail_if_slower and (slower := count_slower(comparison.verdicts)):
        err.print(f"Slower in {slower} of {len(comparison.verdicts)} comparisons.")
        raise typer.Exit(EXIT_SLOWER)


def _print_tables(comparison: "Comparison") -> None:
    from autotune.report.compare import summary

    for section in summary.sections(comparison, format_time):
        print_table(section.winners.headers, section.winners.rows, title=section.problem)
        if section.matrix:
            print_table(section.matrix.headers, section.matrix.rows)
        out.print("".join(plain(line).replace("\n", " ") + "\n" for line in section.remarks))
    verdicts = summary.verdicts(comparison, format_time)
    if verdicts.rows:
        print_table(verdicts.headers, verdicts.rows, title="Before and after")
