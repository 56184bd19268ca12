"""`autotune run`"""

import sys
from functools import partial
from typing import Annotated

import typer

from autotune.capturing.python.program import run_applying, run_capturing
from autotune.capturing.record import MAX_BYTES, MAX_LAUNCHES, Record
from autotune.capturing.savings import Saving, tune_records
from autotune.cli.output import err, format_time, print_table
from autotune.cli.progress import Bars
from autotune.sizes import format_size

# All that follows the script belongs to the script.
CONTEXT = {"allow_interspersed_args": False}


def run(
    program: Annotated[list[str], typer.Argument(metavar="SCRIPT [ARG...]", show_default=False)],
    tune: Annotated[
        bool, typer.Option("--tune", help="Capture its launches and tune them.")
    ] = False,
    module: Annotated[bool, typer.Option("-m", help="SCRIPT is a module.")] = False,
    budget: Annotated[
        float | None, typer.Option(metavar="S", min=1e-9, help="Seconds for each search.")
    ] = None,
    max_memory: Annotated[
        float, typer.Option(metavar="GIB", min=0, help="For all the copies together.")
    ] = MAX_BYTES / 2**30,
    max_launches: Annotated[
        int, typer.Option(metavar="N", min=0, help="Distinct launches to capture.")
    ] = MAX_LAUNCHES,
) -> None:
    """Run a pyopencl program, unchanged, with the stored sizes wherever it passes None."""
    if not tune:
        sys.exit(run_applying(program, module))
    status, records = run_capturing(program, module, int(max_memory * 2**30), max_launches)
    if records is not None:
        _report(records, budget)
    sys.exit(status)


def _report(records: list[Record], budget: float | None) -> None:
    if not records:
        err.print("The program launched no kernel through pyopencl in this process.")
        return
    savings = tune_records(records, budget, partial(Bars().track, exhaustive=False))
    total_us = sum(record.device_us for record in records) or 1
    headers = ["Kernel", "Global size", "Launches", "Share", "Before", "After", "Saved", ""]
    print_table(headers, [_row(saving, total_us) for saving in savings], err)
    saved = format_time(sum(saving.saved_us for saving in savings if saving.applied))
    err.print(f"Of {format_time(total_us)} in kernels, `autotune run` saves ~{saved}.")


def _row(saving: Saving, total_us: float) -> list[object]:
    record = saving.record
    size = format_size(record.global_size) if record.global_size else "others"
    share = f"{record.device_us / total_us:.1%}"
    saved = format_time(saving.saved_us) if saving.after else ""
    return [
        record.kernel,
        size,
        record.launches,
        share,
        saving.before,
        saving.after,
        saved,
        saving.note,
    ]
