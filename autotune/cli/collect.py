"""`autotune collect`"""

from pathlib import Path
from typing import Annotated

import typer

from autotune.cache.store import cache_dir
from autotune.cli import options as o
from autotune.cli.output import out, plain, print_json


def collect(
    storage: Annotated[
        str, typer.Option(metavar="URL", envvar="AUTOTUNE_STORAGE", help="The workers' database.")
    ],
    csv: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write one report per device here.", file_okay=False),
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Bring the results of `tune --storage` into this cache, and into reports."""
    from autotune.tuning.collect import collect  # loads Optuna

    collected = collect(storage, csv)
    if as_json:
        print_json(vars(collected))
        return
    lines = [f"Entries collected into {cache_dir()}: {collected.entries}"]
    lines += [f"Wrote {path}" for path in collected.reports]
    lines += [f"Not finished: {name}" for name in collected.unfinished]
    out.print(plain("\n".join(lines)))
