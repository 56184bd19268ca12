"""The `autotune` command. It parses and prints; the work is done elsewhere."""

import sys

import typer

from autotune.cli import cache, collect, compare, devices, run, space, tune
from autotune.cli.output import err, plain
from autotune.errors import AutotuneError

app = typer.Typer(
    help="Find the fastest OpenCL work-group size that gives the right output.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(devices.devices)
app.command()(space.space)
app.command()(tune.tune)
app.command(context_settings=run.CONTEXT)(run.run)
app.command()(collect.collect)
app.command()(compare.compare)
app.add_typer(cache.app, name="cache")


def main() -> None:
    if sys.argv[1:2] != ["run"]:  # where stdout is the program's
        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="autotune")
    except AutotuneError as error:
        err.print(f"Error: {plain(error)}")
        sys.exit(1)
    except MemoryError:
        err.print("Error: The host ran out of memory. Use less data.")
        sys.exit(1)
