"""The terminal: results on stdout, messages on stderr, and plain text for a pipe."""

import json
import re
import sys
from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from autotune.sizes import Size, format_size

out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def plain(text: object) -> str:
    """Names come from drivers and files; none may steer the terminal."""
    return _CONTROL.sub(" ", str(text))


def print_table(
    headers: Sequence[str],
    rows: Iterable[Sequence[object]],
    console: Console = out,
    title: str | None = None,
) -> None:
    """Aligned columns that are never cut or wrapped, so that every figure can be copied."""
    cells = [[plain(cell).replace("\n", " ") for cell in row] for row in (headers, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join(c + " " * (w - cell_len(c)) for c, w in zip(row, widths, strict=True)).rstrip()
        for row in cells
    ]
    if title:
        console.print(plain(title), style="bold")
    console.print(lines[0], style="dim")
    if lines[1:]:
        console.print(Text("\n".join(lines[1:])))


def print_title(kernel: str, global_size: Size, device: str) -> None:
    out.print(plain(f"{kernel}, global size {format_size(global_size)}, on {device}"), style="bold")


def print_json(value: object) -> None:
    sys.stdout.write(json.dumps(value, allow_nan=False) + "\n")


def format_time(us: float) -> str:
    if us >= 1e6:
        return f"{us / 1e6:.3f} s"
    return f"{us / 1e3:.3f} ms" if us >= 1e3 else f"{us:.1f} µs"
