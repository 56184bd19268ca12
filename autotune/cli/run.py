"""`autotune run`"""

import contextlib
import signal
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from autotune.capturing.record import MAX_BYTES, MAX_LAUNCHES, Selection
from autotune.errors import AutotuneError, ProblemError

# All that follows the program belongs to the program.
CONTEXT = {"allow_interspersed_args": False}


def _file(help: str, *names: str) -> Any:
    return typer.Option(*names, metavar="FILE", help=help, dir_okay=False)


def run(
    program: Annotated[list[str], typer.Argument(metavar="PROGRAM [ARG...]", show_default=False)],
    tune: Annotated[
        bool, typer.Option("--tune", help="Capture its launches and tune them.")
    ] = False,
    module: Annotated[bool, typer.Option("-m", help="PROGRAM is a Python module.")] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="List every launch, and what became of it.")
    ] = False,
    kernels: Annotated[
        list[str] | None,
        typer.Option("--kernel", metavar="NAME", help="Tune only this. Repeat it for several."),
    ] = None,
    again: Annotated[bool, typer.Option("--again", help="Also tune what is tuned.")] = False,
    min_share: Annotated[
        float,
        typer.Option(metavar="PERCENT", min=0, max=100, help="Of the device time, to be tuned."),
    ] = 100 * Selection.least_share,
    total_s: Annotated[
        float, typer.Option("--time", metavar="S", min=1e-3, help="Seconds for all the tuning.")
    ] = 120,
    budget: Annotated[
        float | None, typer.Option(metavar="S", min=1e-9, help="Seconds for each search.")
    ] = None,
    max_disk: Annotated[
        float,
        typer.Option("--max-disk", "--max-memory", metavar="GIB", min=0, help="For all copies."),
    ] = MAX_BYTES / 2**30,
    max_launches: Annotated[
        int, typer.Option(metavar="N", min=0, help="Distinct launches to keep copies of.")
    ] = MAX_LAUNCHES,
    csv: Annotated[Path | None, _file("Write the report.")] = None,
    html: Annotated[Path | None, _file("Write the report as a page.")] = None,
    t4: Annotated[Path | None, _file("Write the report in the T4 format.")] = None,
    summary: Annotated[Path | None, _file("Write the summary as JSON.", "--json")] = None,
) -> None:
    """Run any OpenCL program, unchanged, with the stored sizes."""
    if sys.platform != "linux":
        raise AutotuneError(
            "`autotune run` needs Linux. Use `autotune.tuned` in Python, or `autotune tune`."
        )
    from autotune.capturing.layer.applier import Applier  # these do not load elsewhere
    from autotune.capturing.layer.process import command_for
    from autotune.capturing.layer.program import run_under_layer

    command = command_for(program, module)
    if not tune and (kernels or again or csv or html or t4):
        raise ProblemError("--kernel, --again, --csv, --html and --t4 are for tuning. Add --tune.")
    if not (tune or verbose or summary):  # the common case, in which every import would be felt
        observed = run_under_layer(command, Applier())
        if observed.advice:
            with contextlib.suppress(OSError):
                typer.echo(observed.advice, err=True)
        observed.ending.imitate()

    from autotune.cli import run_summary

    outputs = run_summary.Outputs(csv, html, t4, summary, verbose)
    outputs.check()
    if not tune:
        observed = run_under_layer(command, Applier(timing=True))
        outputs.applied(observed)
        observed.ending.imitate()

    from autotune.capturing.layer.capturer import Capturer
    from autotune.capturing.schedule import Schedule
    from autotune.cli.progress import Bars

    selection = Selection(kernels or (), min_share / 100, again)
    capturer = Capturer(selection, int(min(max_disk, 1e9) * 2**30), max_launches)
    observed = run_under_layer(command, capturer)
    ending, schedule = observed.ending, Schedule(observed.records, selection)
    if ending.told_to_stop:
        run_summary.say("Nothing was tuned, as `autotune run` was told to stop.")
    else:
        try:
            schedule.tune(total_s, budget, partial(Bars().track, exhaustive=False))
        except KeyboardInterrupt:
            ending = replace(ending, status=128 + signal.SIGINT)
        if not outputs.tuned(observed, schedule, selection):
            ending = replace(ending, status=ending.status or 1)
    ending.imitate()
