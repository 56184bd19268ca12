"""Writes a report in T4, the Open Autotuning Results Schema."""

import gzip
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from autotune.report.files import write_file
from autotune.report.table import Row
from autotune.sizes import parse_size

BLOCK_SIZES = ("block_size_x", "block_size_y", "block_size_z")
INVALIDITY = {
    "ok": "correct",
    "pruned": "correct",
    "wrong": "correctness",
    "refused": "constraints",
    "crashed": "runtime",
    "timeout": "timeout",
    "build_failed": "compile",
}
OUR_KEY = "autotune"
"""T4 has no place for a device or a kernel, so each result carries its report row under this."""


def write_t4(rows: Sequence[Row], path: str | Path) -> None:
    """A name that ends in `.gz` is compressed."""
    # A default launch has no block size, which other tools expect of every result.
    defaults = [_filled(row) for row in rows if row["local_size"] == "default"]
    document = {
        "schema_version": "1.0.0",
        "metadata": {"timeunit": "milliseconds", OUR_KEY: {"default_launches": defaults}},
        "results": [_result(_filled(row)) for row in rows if row["local_size"] != "default"],
    }
    data = json.dumps(document).encode()
    write_file(Path(path), gzip.compress(data) if Path(path).suffix == ".gz" else data)


def _filled(row: Row) -> dict[str, Any]:
    return {name: cell for name, cell in row.items() if cell not in (None, "") and cell == cell}


def _result(row: dict[str, Any]) -> dict[str, Any]:
    configuration: dict[str, int | str] = dict(
        zip(BLOCK_SIZES, parse_size(str(row["local_size"])), strict=False)
    )
    for name, value in parse_parameters(row.get("parameters", "")).items():
        configuration[name] = int(value) if value.removeprefix("-").isdecimal() else value
    invalidity = INVALIDITY[row["status"]]
    times = [row["median_us"] / 1e3] if invalidity == "correct" else []
    return {
        "configuration": configuration,
        "times": {"runtimes": [float(us) / 1e3 for us in str(row.get("samples_us", "")).split()]},
        "invalidity": invalidity,
        "correctness": int(invalidity == "correct"),
        "measurements": [{"name": "time", "value": time, "unit": "ms"} for time in times],
        "objectives": ["time"],
        OUR_KEY: row,
    }


def parse_parameters(text: str) -> dict[str, str]:
    return {name: value for name, _, value in (pair.partition("=") for pair in text.split())}
