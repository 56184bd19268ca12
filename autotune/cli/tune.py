"""`autotune tune`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from autotune.candidate import Candidate
from autotune.cli import options as o
from autotune.cli import summary
from autotune.cli.output import err, plain, print_json
from autotune.cli.progress import Bars
from autotune.errors import AutotuneError, ReportError, StorageError, UnusableDevice
from autotune.opencl.devices import DeviceInfo
from autotune.opencl.origin import code_of
from autotune.problem import Problem
from autotune.report.formats.csv import write_csv
from autotune.sizes import parse_size
from autotune.targets import load as targets
from autotune.tuning import tune as tuning
from autotune.tuning.devices import choose_devices, side_by_side
from autotune.tuning.result import Result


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
    settings: o.Settings = None,
    pad: o.Pad = False,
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
        kernel, global_sizes, args, defines, includes, options, params, settings, seed,
        pad=pad, rtol=rtol, atol=atol,
        reference=parse_size(reference, "reference size") if reference else None,
    )  # fmt: skip
    reports = [*(also or ())]
    if also:  # `--also a.csv b.csv` leaves the second among the targets
        reports += [Path(t) for t in target if t.lower().endswith((".csv", ".json", ".gz"))]
    paths = [targets.locate(t) for t in target if Path(t) not in reports]
    _check_outputs([csv, html, t4], [*paths, *reports])
    groups = choose_devices(device)
    only = groups[0][0] if sum(map(len, groups)) == 1 else None
    others = _read(reports)
    done: list[tuple[str | None, Result]] = []
    errors: list[AutotuneError] = []

    def tune_on(info: DeviceInfo, problem: Problem) -> None:
        name = code_of(problem.kernel).name
        try:
            with bars.track(name if only else f"{name} on {info.name}", exhaustive) as progress:
                result = tuning.tune(
                    problem, device=info, budget=budget, timeout=timeout, exhaustive=exhaustive,
                    seed=seed, cold=cold, beyond_kernel_limit=beyond_kernel_limit,
                    also=_leaders(others, name, problem), storage=storage, progress=progress,
                )  # fmt: skip
        except AutotuneError as error:  # the other problems and devices go on
            if only and isinstance(error, UnusableDevice):
                raise
            errors.append(error)
            err.print(plain(f"Error: {error}" if only else f"Error on {info.name}: {error}"))
            if not (isinstance(error, StorageError) and isinstance(error.result, Result)):
                return
            result = error.result
        done.append((problem.task, result))
        if not as_json:
            with bars.paused():
                summary.print_result(result)

    bars = Bars()
    try:
        for path in paths:
            for problem in targets.load(path, flags, only):
                side_by_side(groups, lambda info: tune_on(info, problem))  # noqa: B023
    finally:  # what is finished is reported, even after Ctrl-C
        if as_json and done:
            objects = [summary.as_json(result) for _, result in done]
            print_json(objects[0] if len(objects) == 1 else objects)
        elif len(done) > 1:
            summary.print_overview(done)
        if done:
            _write([result for _, result in done], csv, html, t4)
    if errors:
        raise typer.Exit(1)


def _check_outputs(outputs: list[Path | None], inputs: list[Path]) -> None:
    taken = [path.resolve() for path in inputs]
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise ReportError(f"{path} is named twice and would be overwritten. Name another file.")
        taken.append(path.resolve())


def _read(reports: list[Path]) -> Any:
    if not reports:
        return None
    from autotune.report.read import read_reports

    return read_reports(reports)


def _leaders(others: Any, kernel: str, problem: Problem) -> list[Candidate]:
    if others is None:
        return []
    from autotune.report.compare.leaders import leading_candidates as leading_sizes

    return [Candidate(*pair) for pair in leading_sizes(others, kernel, problem.global_size)]


def _write(results: list[Result], csv: Path | None, html: Path | None, t4: Path | None) -> None:
    rows = [row for result in results for row in result.rows]
    if csv:
        write_csv(rows, csv)
    if html:
        from autotune.report.compare.comparison import compare
        from autotune.report.page.html import write_html

        write_html(compare(*(result.trials for result in results)), html)
    if t4:
        from autotune.report.formats.t4 import write_t4

        write_t4(rows, t4)
