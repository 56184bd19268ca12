"""Reads other tools' results: Kernel Tuner cache files and the T4 format."""

import hashlib
import json
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from autotune.errors import ReportError
from autotune.report.cells import UNKNOWN, normalise
from autotune.report.t4 import BLOCK_SIZES, INVALIDITY, OUR_KEY
from autotune.report.table import COLUMNS, as_text
from autotune.sizes import format_size

Record = dict[str, Any]

_KERNEL_TUNER_FAILURES = {
    "InvalidConfig": "constraints",
    "CompilationFailedConfig": "compile",
    "RuntimeFailedConfig": "runtime",
    "ErrorConfig": "runtime",
}
# Kernel Tuner's "runtime" is a launch that the driver turned down, not a crash.
_STATUS = {word: status for status, word in INVALIDITY.items()} | {
    "correct": "ok",
    "runtime": "refused",
}
# Published T4 files spell it "miliseconds".
_MICROSECONDS = {
    "seconds": 1e6,
    "milliseconds": 1e3,
    "miliseconds": 1e3,
    "microseconds": 1.0,
    "nanoseconds": 1e-3,
}


def read_json(text: str, name: str) -> pd.DataFrame:
    document = _parse(text, name)
    if "cache" not in document and "results" not in document:
        raise ReportError(
            f"{name} is not a report: it has neither Kernel Tuner's `cache` nor T4's `results`. "
            "Leave it out."
        )
    try:
        records = _kernel_tuner(document) if "cache" in document else _t4(document)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise ReportError(
            f"{name} cannot be read as a Kernel Tuner cache or T4 file: {cause}. "
            "Correct it, or write it again with the tool that made it."
        ) from None
    if not records:
        raise ReportError(f"{name} holds no results. Leave it out.")
    # With its folder, so that a100/results.json and w6600/results.json are two devices.
    path = Path(name.removesuffix(".gz")).absolute()
    device = f"{path.parent.name}/{path.stem}"
    return read_records([r | {"device": r.get("device") or device} for r in records], name)


def read_records(records: Sequence[Mapping[Any, Any]], name: str) -> pd.DataFrame:
    """Check rows of Python values, with `None` for an empty cell, as a CSV's would be."""
    columns = {
        column: np.array([_cell(record.get(column)) for record in records], dtype=object)
        for column in COLUMNS
    }
    return normalise(columns, lambda row: f"{name}, entry {row + 1}")


def _cell(value: object) -> str:
    # JSON can hold half a surrogate pair, which no output could encode.
    return "" if value is None else str(as_text(value)).encode(errors="replace").decode()


def _parse(text: str, name: str) -> Any:
    # Kernel Tuner leaves its cache unclosed, after a comma, while it runs or if it is stopped.
    if text.rstrip().endswith(",") and '"tune_params_keys"' in text:
        text = text.rstrip()[:-1] + "}}"
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ReportError(f"{name} is not valid JSON: {error}. Copy or write it again.") from None


def _kernel_tuner(document: Record) -> list[Record]:
    entries = list(document["cache"].values())
    configurations = [{key: e[key] for key in document["tune_params_keys"]} for e in entries]
    size = document.get("problem_size")
    sides: list[Any] = size if isinstance(size, list) else [size]
    # Kernel Tuner also takes expressions and functions as a problem size.
    known = all(isinstance(side, int) for side in sides)
    problem = {
        "device": document.get("device_name"),
        "kernel": document.get("kernel_name") or UNKNOWN,
        "global_size": format_size(tuple(sides)) if known else UNKNOWN,
    }
    candidates = _candidates(configurations, document.get("tune_params", {}), len(sides))
    records = []
    for entry, candidate in zip(entries, candidates, strict=True):
        words = (_KERNEL_TUNER_FAILURES.get(v) for v in entry.values() if isinstance(v, str))
        invalidity = next(filter(None, words), "runtime" if "__error__" in entry else "correct")
        outcome = _outcome(invalidity, entry.get("times") or [entry.get("time")], 1e3)
        records.append(problem | candidate | outcome)
    return records


def _t4(document: Record) -> list[Record]:
    metadata, results = document.get("metadata", {}), document["results"]
    if OUR_KEY in metadata:
        return [*metadata[OUR_KEY]["default_launches"], *(result[OUR_KEY] for result in results)]
    unit = metadata.get("timeunit", "milliseconds")
    if unit not in _MICROSECONDS:
        raise ValueError(f"its timeunit {unit!r} is none of {', '.join(_MICROSECONDS)}")
    candidates = _candidates([result["configuration"] for result in results], {}, 1)
    records = []
    for result, candidate in zip(results, candidates, strict=True):
        invalidity = result["invalidity"]
        if invalidity == "correct" and not result["correctness"]:
            invalidity = "correctness"
        times = result["times"].get("runtimes") or [
            m["value"] for m in result.get("measurements", []) if m.get("name") == "time"
        ]
        outcome = _outcome(invalidity, times, _MICROSECONDS[unit])
        records.append({"kernel": UNKNOWN, "global_size": UNKNOWN} | candidate | outcome)
    return records


def _candidates(configurations: list[Record], declared: Record, axes: int) -> list[Record]:
    """Block sizes become the local size, and the other parameters that vary stay parameters."""
    values = {name: set(map(_word, choices)) for name, choices in declared.items()}
    for configuration in configurations:
        for name, value in configuration.items():
            values.setdefault(name, set()).add(_word(value))
    blocks = {BLOCK_SIZES.index(n.lower()): n for n in values if n.lower() in BLOCK_SIZES}
    if configurations and 0 not in blocks:
        raise ValueError("no tuning parameter is named block_size_x, so the local size is unknown")
    axes = max(axes, 1 + max(blocks, default=0))
    others = [name for name in values if name not in blocks.values()]
    varying = [name for name in others if len(values[name]) > 1]
    # Fixed parameters, such as a filter's width, say which kernel was built.
    fixed = " ".join(sorted(f"{n}={_word(values[n])}" for n in others if n not in varying))
    source = hashlib.sha256(fixed.encode()).hexdigest()[:12] if fixed else ""
    return [
        {
            "local_size": "x".join(str(c.get(blocks.get(axis, ""), 1)) for axis in range(axes)),
            "parameters": " ".join(f"{_word(n)}={_word(c[n])}" for n in varying if n in c),
            "source": source,
            "pad": "xyz"[:axes],
        }
        for c in configurations
    ]


def _word(value: object) -> str:
    return "_".join(str(value).split())


def _outcome(invalidity: str, times: list[Any], microseconds: float) -> Record:
    if invalidity not in _STATUS:
        raise ValueError(f"the invalidity {invalidity!r} is none of {', '.join(_STATUS)}")
    if invalidity != "correct":
        return {"status": _STATUS[invalidity], "reason": f"recorded as invalid: {invalidity}"}
    if not times or None in times:
        raise ValueError("a correct result has no time")
    samples = [round(float(time) * microseconds, 3) for time in times]
    return {
        "status": "ok",
        "median_us": round(statistics.median(samples), 4),
        "samples_us": " ".join(map(str, samples)),
    }
