"""The `autotune` command. It parses and prints; the work is done elsewhere."""

import importlib
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import typer

from autotune.errors import AutotuneError

_COMMANDS = ("devices", "space", "tune", "run", "collect", "compare", "cache")  # each has a module


def main() -> None:
    if sys.argv[1:2] != ["run"]:  # where stdout is the program's
        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        # Only the command that is named gets imported, which halves the start of `run`.
        _app([name for name in sys.argv[1:2] if name in _COMMANDS] or _COMMANDS)(
            prog_name="autotune"
        )
    except AutotuneError as error:
        _fail(str(error))
    except MemoryError:
        _fail("The host ran out of memory. Use less data.")


def _app(commands: Sequence[str]) -> typer.Typer:
    app = typer.Typer(
        help="Find the fastest OpenCL work-group size that gives the right output.",
        callback=lambda: None,  # or Typer would take a single command for the whole program
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in commands:
        module = importlib.import_module(f"autotune.cli.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(context_settings=getattr(module, "CONTEXT", None))(getattr(module, name))
    return app


def _fail(message: str) -> NoReturn:
    from autotune.cli.output import err, plain

    err.print(f"Error: {plain(message)}")
    sys.exit(1)
