"""`autotune cache`"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from autotune.cache import store
from autotune.cache.entry import Entry
from autotune.cache.header import make_header
from autotune.candidate import format_macros
from autotune.cli import options as o
from autotune.cli.output import err, format_time, out, plain, print_json, print_table
from autotune.errors import ProblemError, StorageError
from autotune.sizes import format_size, parse_size

app = typer.Typer(help="Show, remove, merge and export the stored sizes.", no_args_is_help=True)


@app.command("list")
def list_entries(as_json: o.Json = False) -> None:
    """Show every stored winner."""
    caches, unreadable = _read(store.cache_files())
    records = [
        {
            "device": cache.device,
            "kernel": entry.kernel,
            "id": entry.id,
            "global_size": entry.global_size,
            "local_size": None if entry.launches_default else entry.winner.local_size,
            "macros": entry.builds[0].macros,
            "time_us": entry.default_us if entry.launches_default else entry.winner.time_us,
            "driver": entry.driver,
            "complete": entry.complete,
            "restricted": entry.restricted,
            "tuned_at": entry.tuned_at,
        }
        for cache in caches
        for entry in cache.entries
    ]
    if as_json:
        print_json(records)
    elif records:
        headers = ["Device", "Kernel", "Id", "Global size", "Winner", "Time", "Driver", "Tuned"]
        print_table(headers, map(_row, records), title=str(store.cache_dir()))
    else:
        out.print(plain(f"{store.cache_dir()} holds no entries. Run `autotune tune` first."))
    if unreadable:
        raise typer.Exit(1)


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

    def doomed(entry: Entry) -> bool:
        return (everything or _is_named(entry, kernels or ())) and size in (None, entry.global_size)

    count = 0
    for cache in _read(store.cache_files())[0]:
        if device.lower() in cache.device.lower() and (found := sum(map(doomed, cache.entries))):
            store.update(cache, lambda entries: [entry for entry in entries if not doomed(entry)])
            count += found
    if kernels and not count:
        raise ProblemError("No entry matches. See `autotune cache list`.")
    print_json({"removed": count}) if as_json else out.print(f"Entries removed: {count}")


@app.command()
def merge(
    sources: Annotated[list[Path], typer.Argument(help="Cache folders or files.", exists=True)],
    into: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="By default, the cache in use.")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Join other caches to this one. Of two entries for one thing, the newer stays."""
    if empty := [source for source in sources if not store.cache_files(source)]:
        raise StorageError(
            f"{empty[0]} holds no cache file. Name a cache folder or one of its files."
        )
    # All are read before any is written, so that a bad one changes nothing.
    caches = [store.read_whole(path) for source in sources for path in store.cache_files(source)]
    for cache in filter(None, caches):
        store.add(cache, newest_wins=True, folder=into)
    count = sum(len(cache.entries) for cache in caches if cache)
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
    caches = filter(None, map(store.read_whole, store.cache_files()))
    made = make_header(
        cache._replace(entries=[e for e in cache.entries if not only or _is_named(e, only)])
        for cache in caches
    )
    for reason in made.left_out:
        err.print(plain(f"Left out {reason}."))
    if not file:
        typer.echo(made.text, nl=False)
        return
    try:
        file.write_text(made.text)
    except OSError as error:
        raise StorageError(f"Cannot write {file}: {error.strerror}. Name another file.") from None
    err.print(plain(f"Sizes written to {file}: {made.count}"))


def _is_named(entry: Entry, names: Sequence[str]) -> bool:
    return entry.kernel in names or entry.id in names


def _read(paths: Sequence[Path]) -> tuple[list[store.DeviceCache], bool]:
    """A damaged file is reported, and hides no other."""
    caches = []
    for path in paths:
        try:
            caches.append(store.read_whole(path))
        except StorageError as error:
            err.print(plain(f"Error: {error}"))
    return [cache for cache in caches if cache], len(caches) < len(paths)


def _row(record: dict[str, Any]) -> list[str]:
    winner = f"{format_size(record['local_size'])} {format_macros(record['macros'])}".strip()
    tuned = record["tuned_at"][:10] + ("" if record["complete"] else " (partial)")
    size, time = format_size(record["global_size"]), format_time(record["time_us"])
    return [
        record["device"],
        record["kernel"],
        record["id"],
        size,
        winner,
        time,
        record["driver"],
        tuned,
    ]
