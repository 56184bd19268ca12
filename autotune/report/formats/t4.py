"""T4, the Open Autotuning Results Schema."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

from autotune.outputs import OutputKind
from autotune.report.files import JsonObject, ReportFile
from autotune.report.formats._foreign import (
    BLOCK_SIZES,
    candidate_cells,
    read_document,
    timing_cells,
)
from autotune.report.table import UNKNOWN, RawTable, Row, parse_parameters
from autotune.sizes import DEFAULT_LAUNCH, parse_size

_OUR_KEY = "autotune"
"""T4 has no place for a device or a kernel, so each result carries its report row under this."""
T4_FILE = OutputKind("a T4 file", rf'\{{"schema_version": .*"{_OUR_KEY}": \{{"default_launches"')
_INVALIDITY_OF_STATUS = {
    "ok": "correct",
    "pruned": "correct",
    "wrong": "correctness",
    "refused": "constraints",
    "crashed": "runtime",
    "timeout": "timeout",
    "build_failed": "compile",
}
_US_PER_UNIT = {
    "seconds": 1e6,
    "milliseconds": 1e3,
    "miliseconds": 1e3,  # as published T4 files spell it
    "microseconds": 1.0,
    "nanoseconds": 1e-3,
}


def write_t4(rows: Sequence[Row], path: Path) -> None:
    """Write the rows with times in milliseconds."""
    filled = [_without_empty_cells(row) for row in rows]
    # A default launch has no block size, which other tools expect of every result.
    defaults = [row for row in filled if row["local_size"] == DEFAULT_LAUNCH]
    document = {
        "schema_version": "1.0.0",
        "metadata": {"timeunit": "milliseconds", _OUR_KEY: {"default_launches": defaults}},
        "results": [_result(row) for row in filled if row["local_size"] != DEFAULT_LAUNCH],
    }
    T4_FILE.write(path, json.dumps(document).encode())


def recognises(file: ReportFile) -> bool:
    """JSON with `results`."""
    return file.is_json and "results" in file.document


def read(file: ReportFile) -> RawTable:
    """One row for each result; from a file of ours, the rows that it was written from."""
    return read_document(file, "a T4 file", _rows)


def _without_empty_cells(row: Row) -> JsonObject:
    def is_empty(cell: object) -> bool:
        return cell in (None, "") or (isinstance(cell, float) and math.isnan(cell))

    return {name: cell for name, cell in row.items() if not is_empty(cell)}


def _result(row: JsonObject) -> JsonObject:
    local_size = parse_size(str(row["local_size"]))
    configuration: JsonObject = dict(zip(BLOCK_SIZES, local_size, strict=False))
    for name, value in parse_parameters(row.get("parameters", "")).items():
        configuration[name] = int(value) if value.removeprefix("-").isdecimal() else value
    invalidity = _INVALIDITY_OF_STATUS[row["status"]]
    samples_ms = [float(us) / 1e3 for us in str(row.get("samples_us", "")).split()]
    measurements = []
    if invalidity == "correct":
        measurements.append({"name": "time", "value": row["median_us"] / 1e3, "unit": "ms"})
    return {
        "configuration": configuration,
        "times": {"runtimes": samples_ms},
        "invalidity": invalidity,
        "correctness": int(invalidity == "correct"),
        "measurements": measurements,
        "objectives": ["time"],
        _OUR_KEY: row,
    }


def _rows(document: JsonObject, size_names: Sequence[str]) -> list[JsonObject]:
    metadata, results = document.get("metadata", {}), document["results"]
    if _OUR_KEY in metadata:
        return [*metadata[_OUR_KEY]["default_launches"], *(result[_OUR_KEY] for result in results)]
    unit = metadata.get("timeunit", "milliseconds").lower()
    if unit not in _US_PER_UNIT:
        raise ValueError(f"its timeunit {unit!r} is none of {', '.join(_US_PER_UNIT)}")
    problem = {"device": metadata.get("device"), "kernel": UNKNOWN, "global_size": UNKNOWN}
    configurations = [result["configuration"] for result in results]
    names = size_names, metadata.get("block_size_names") or ()
    candidates = candidate_cells(configurations, declared={}, least_axes=1, names=names)
    return [
        problem | candidate | timing_cells(_invalidity(result), _times(result), _US_PER_UNIT[unit])
        for result, candidate in zip(results, candidates, strict=True)
    ]


def _invalidity(result: JsonObject) -> str:
    invalidity: str = result["invalidity"]
    return "correctness" if invalidity == "correct" and not result["correctness"] else invalidity


def _times(result: JsonObject) -> list[object]:
    """The single run times; without them, the recorded time."""
    return result["times"].get("runtimes") or [
        measurement["value"]
        for measurement in result.get("measurements", [])
        if measurement.get("name") == "time"
    ]
