"""Kernel Tuner's cache files, which we only read."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from autotune.report.files import JsonObject, ReportFile
from autotune.report.formats._foreign import candidate_cells, read_document, timing_cells
from autotune.report.table import UNKNOWN, RawTable
from autotune.sizes import format_size

_US_PER_MS = 1e3
_INVALIDITY_OF_FAILURE = {
    "InvalidConfig": "constraints",
    "CompilationFailedConfig": "compile",
    "RuntimeFailedConfig": "runtime",
    "ErrorConfig": "runtime",
}


def recognises(file: ReportFile) -> bool:
    """JSON with a `cache`, finished or not."""
    return file.is_json and (_is_unclosed(file.text) or "cache" in file.document)


def read(file: ReportFile) -> RawTable:
    """One row for each configuration in the cache."""
    if _is_unclosed(file.text):
        file = replace(file, text=file.text.rstrip().removesuffix(",") + "}}")
    return read_document(file, "a Kernel Tuner cache", _rows)


def _is_unclosed(text: str) -> bool:
    """Kernel Tuner's cache ends in a comma while it runs, or if it is stopped."""
    return text.rstrip().endswith(",") and '"tune_params_keys"' in text


def _rows(document: JsonObject, size_names: Sequence[str]) -> list[JsonObject]:
    results = list(document["cache"].values())
    size = document.get("problem_size")
    sides: list[Any] = size if isinstance(size, list) else [size]
    # Kernel Tuner also takes expressions and functions as a problem size.
    is_known = all(isinstance(side, int) for side in sides)
    problem = {
        "device": document.get("device_name"),
        "kernel": document.get("kernel_name") or UNKNOWN,
        "global_size": format_size(tuple(sides)) if is_known else UNKNOWN,
    }
    configurations = [
        {name: result[name] for name in document["tune_params_keys"]} for result in results
    ]
    names = size_names, document.get("block_size_names") or ()
    candidates = candidate_cells(configurations, document.get("tune_params", {}), len(sides), names)
    rows = []
    for result, candidate in zip(results, candidates, strict=True):
        times_ms = result.get("times") or [result.get("time")]
        rows.append(problem | candidate | timing_cells(_invalidity(result), times_ms, _US_PER_MS))
    return rows


def _invalidity(result: JsonObject) -> str:
    # The failure stands in place of the objective, which may have any name.
    for value in result.values():
        if isinstance(value, str) and value in _INVALIDITY_OF_FAILURE:
            return _INVALIDITY_OF_FAILURE[value]
    return "runtime" if "__error__" in result else "correct"
