"""`autotune cache`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from autotune.cache import manage, store
from autotune.cache.header import make_header
from autotune.candidate import format_macros
from autotune.cli import options as o
from autotune.cli.output import err, format_time, out, plain, print_json, print_table
from autotune.device_names import tell_apart, with_board
from autotune.errors import ProblemError, StorageError
from autotune.sizes import format_size, parse_size
from autotune.targets.load import load, locate

app = typer.Typer(
    help="Show, set, remove, merge and export the stored sizes.", no_args_is_help=True
)


@app.command("list")
def list_entries(as_json: o.Json = False) -> None:
    """Show every stored winner."""
    caches, unreadable = _read()
    records = list(manage.describe(caches))
    if as_json:
        print_json(records)
    elif records:
        headers = ["Device", "Kernel", "Id", "Global size", "Winner", "Time", "Driver", "Tuned"]
        print_table(
            headers, map(_row, records, _device_labels(records)), title=str(store.cache_dir())
        )
    else:
        out.print(plain(f"{store.cache_dir()} holds no entries. Run `autotune tune` first."))
    if unreadable:
        raise typer.Exit(1)


@app.command("set")
def set_by_hand(
    target: Annotated[str, typer.Argument(help=o.TARGET_HELP)],
    local_size: Annotated[
        str, typer.Option("--local", metavar="SIZE", help="Such as 32x8.", show_default=False)
    ],
    global_sizes: o.Global = None,
    device: o.Device = None,
    kernel: o.Kernel = None,
    defines: o.Defines = None,
    includes: o.Includes = None,
    options: o.Options = None,
) -> None:
    """Store a size that you chose. It is checked for legality, but not run."""
    from autotune.tuning.by_hand import set_size  # which the other commands do not need
    from autotune.tuning.devices import find_device

    flags = o.flags(kernel, global_sizes, None, defines, includes, options, None, None)
    size = parse_size(local_size, "local size")
    for problem in load(locate(target), flags, find_device(device)):
        name, info = set_size(problem, size, device)
        whole = format_size(problem.global_size)
        out.print(plain(f"{name} gets {format_size(size)} at {whole} on {info.name}."))


@app.command()
def remove(
    kernels: Annotated[
        list[str] | None, typer.Argument(help="Kernel names, or ids from `cache list`.")
    ] = None,
    device: Annotated[
        str, typer.Option("--device", "-d", help="Only on devices with this in their name.")
    ] = "",
    global_size: Annotated[
        str | None, typer.Option("--global", metavar="SIZE", help="Only this global size.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every kernel.")] = False,
    as_json: o.Json = False,
) -> None:
    """Remove entries."""
    if bool(kernels) == everything:
        raise ProblemError("Name the kernels to remove, or else pass --all.")
    size = parse_size(global_size, "global size") if global_size else None
    caches, unreadable = _read()
    count = manage.remove(caches, kernels or (), device, size)
    print_json({"removed": count}) if as_json else out.print(f"Entries removed: {count}")
    if unreadable:
        raise typer.Exit(1)


@app.command()
def merge(
    sources: Annotated[list[Path], typer.Argument(help="Cache folders or files.", exists=True)],
    into: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="By default, the cache in use.")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Join other caches to this one. Of two entries for one thing, the newer stays."""
    count = manage.merge(sources, into)
    message = f"Entries merged into {into or store.cache_dir()}: {count}"
    print_json({"merged": count}) if as_json else out.print(plain(message))


@app.command()
def header(
    file: Annotated[
        Path | None, typer.Argument(help="Where to write; by default, standard output.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KERNEL", help="A kernel name or id to include. Repeat it for several."
        ),
    ] = None,
) -> None:
    """Write the stored sizes and a lookup function as one C99 header."""
    made = make_header(only or ())
    for reason in made.left_out:
        err.print(plain(f"Left out {reason}."))
    if not file:
        typer.echo(made.text, nl=False)
        return
    made.write(file)
    err.print(plain(f"Sizes written to {file}: {made.count}"))


def _read() -> tuple[list[store.DeviceCache], list[StorageError]]:
    caches, errors = manage.read_all()
    for error in errors:
        err.print(plain(f"Error: {error}"))
    return caches, errors


def _device_labels(records: list[dict[str, Any]]) -> list[str]:
    names = [with_board(record["device"], record["board"]) for record in records]
    return tell_apart(names, [record["compute_units"] for record in records])


def _row(record: dict[str, Any], device: str) -> list[str]:
    winner = f"{format_size(record['local_size'])} {format_macros(record['macros'])}".strip()
    tuned = record["tuned_at"][:10] + (
        "" if record["complete"] or record["disputed"] else " (partial)"
    )
    winner += " (split)" * record["split"] + " (by hand)" * record["manual"]
    if not record["safe"]:
        winner = "none: sizes disagreed" if record["disputed"] else "none is safe"
    size = format_size(record["global_size"])
    time = format_time(record["time_us"]) if record["time_us"] else ""
    return [
        device,
        record["kernel"],
        record["id"],
        size,
        winner,
        time,
        record["driver"],
        tuned,
    ]
