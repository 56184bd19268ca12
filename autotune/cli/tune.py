"""`autotune tune`"""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Any

import typer

from autotune.cli import options as o
from autotune.cli import summary
from autotune.cli.output import err, plain
from autotune.cli.progress import Bars
from autotune.errors import AutotuneError
from autotune.report.write import check_reports, write_reports
from autotune.sizes import parse_size
from autotune.targets.load import load, locate
from autotune.tuning.batch import Batch
from autotune.tuning.result import Result
from autotune.tuning.settings import Progress, Settings


def _file(help: str) -> Any:
    return typer.Option(metavar="FILE", help=help, dir_okay=False)


def tune(
    target: Annotated[list[str], typer.Argument(help=o.TARGET_HELP)],
    device: Annotated[
        str | None,
        typer.Option(
            "--device", "-d", metavar="DEVICE", help="An index, part of a name, or 'all'."
        ),
    ] = None,
    kernel: o.Kernel = None,
    global_sizes: o.Global = None,
    args: o.Args = None,
    defines: o.Defines = None,
    includes: o.Includes = None,
    options: o.Options = None,
    params: o.Params = None,
    keywords: o.Keywords = None,
    pad: o.Pad = False,
    split: o.Split = False,
    grid: o.Grid = None,
    where: o.Where = None,
    macros: o.Macros = None,
    observe: o.Observe = None,
    reference: Annotated[
        str | None, typer.Option(metavar="SIZE", help="A local size known to be right.")
    ] = None,
    rtol: Annotated[float | None, typer.Option(help="Relative tolerance for floats.")] = None,
    atol: Annotated[float | None, typer.Option(help="Absolute tolerance for floats.")] = None,
    budget: Annotated[
        float | None, typer.Option(metavar="S", help="Seconds for each search.")
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="S", help="Seconds for one launch.")
    ] = None,
    exhaustive: Annotated[bool, typer.Option("--exhaustive", help="Try every legal size.")] = False,
    cold: Annotated[
        bool, typer.Option("--cold", help="Flush the device's cache between launches.")
    ] = False,
    beyond_kernel_limit: o.Beyond = False,
    seed: Annotated[int, typer.Option(help="For random arguments and the search.")] = 0,
    also: Annotated[
        list[Path] | None,
        typer.Option(metavar="REPORT", help="Also measure this report's leading sizes."),
    ] = None,
    storage: Annotated[
        str | None,
        typer.Option(
            metavar="URL", envvar="AUTOTUNE_STORAGE", help="Share the search through this database."
        ),
    ] = None,
    csv: Annotated[Path | None, _file("Write the report.")] = None,
    html: Annotated[Path | None, _file("Write the report as a page.")] = None,
    t4: Annotated[Path | None, _file("Write the report in the T4 format.")] = None,
    as_json: o.Json = False,
) -> None:
    """Find the fastest local size whose output is right, and store it."""
    flags = o.flags(
        kernel, global_sizes, args, defines, includes, options, params, keywords, seed,
        grid=grid, where=where, macros=macros, observe=observe, pad=pad, split=split,
        rtol=rtol, atol=atol,
        reference=parse_size(reference, "reference size") if reference else None,
    )  # fmt: skip
    reports = [*(also or ())]
    if also:  # `--also a.csv b.csv` leaves the second among the targets
        reports += [Path(t) for t in target if t.lower().endswith((".csv", ".json", ".gz"))]
    paths = [locate(t) for t in target if Path(t) not in reports]
    check_reports([*paths, *reports], csv=csv, html=html, t4=t4)
    how = Settings(
        budget=budget, timeout=timeout, exhaustive=exhaustive, seed=seed, cold=cold,
        beyond_kernel_limit=beyond_kernel_limit, storage=storage,
    )  # fmt: skip
    batch = Batch(device, how, reports, _Terminal(exhaustive, quiet=as_json))
    try:
        for path in paths:
            for problem in load(path, flags, batch.named_device):
                batch.tune(problem)
    finally:  # what is finished is reported, even after Ctrl-C
        if batch.done:
            summary.print_all(batch.done, as_json)
            write_reports([result.rows for _, result in batch.done], csv=csv, html=html, t4=t4)
    if batch.errors:
        raise typer.Exit(1)


class _Terminal:
    """Shows a batch as it goes."""

    def __init__(self, exhaustive: bool, quiet: bool) -> None:
        self._bars, self._exhaustive, self._quiet = Bars(), exhaustive, quiet

    def tuning(self, kernel: str, device: str) -> AbstractContextManager[Progress]:
        return self._bars.track(f"{kernel} on {device}" if device else kernel, self._exhaustive)

    def failed(self, error: AutotuneError, device: str) -> None:
        err.print(plain(f"Error on {device}: {error}" if device else f"Error: {error}"))

    def finished(self, result: Result) -> None:
        if not self._quiet:
            with self._bars.paused():
                summary.print_result(result)
