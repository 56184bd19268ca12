"""What other tools' formats share: configurations with block sizes, and T4's invalidities."""

import hashlib
import statistics
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

from autotune.errors import ReportError
from autotune.report.files import JsonObject, ReportFile
from autotune.report.table import UNKNOWN, RawTable

BLOCK_SIZES = ("block_size_x", "block_size_y", "block_size_z")
_USUAL_NAMES = BLOCK_SIZES, ("work_group_size_x", "work_group_size_y", "work_group_size_z")

_STATUS_OF_INVALIDITY = {
    "correct": "ok",
    "correctness": "wrong",
    "constraints": "refused",
    "runtime": "refused",  # a launch that the driver turned down, not a crash
    "timeout": "timeout",
    "compile": "build_failed",
}


def read_document(
    file: ReportFile, kind: str, rows_of: Callable[[JsonObject, Sequence[str]], list[JsonObject]]
) -> RawTable:
    """Apply `rows_of`, which may trust the document's shape: its errors become one message."""
    try:
        rows = rows_of(file.document, file.size_names)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise ReportError(
            f"{file.name} cannot be read as {kind}: {cause}. "
            "Correct it, or write it again with the tool that made it."
        ) from None
    if not rows:
        raise ReportError(f"{file.name} holds no results. Leave it out.")
    # With its folder, so that a100/results.json and w6600/results.json are two devices.
    path = Path(file.name.removesuffix(".gz")).absolute()
    device = f"{path.parent.name}/{path.stem}"
    rows = [row | {"device": row.get("device") or device} for row in rows]
    return RawTable.from_rows(rows, file.name)


def candidate_cells(
    configurations: list[JsonObject],
    declared: JsonObject,
    least_axes: int,
    names: Sequence[Sequence[str]],
) -> list[JsonObject]:
    """Block sizes become the local size, and the other parameters that vary stay parameters.

    `declared` lists each parameter's values, also those that an interrupted run never reached.
    `names` are the user's and the file's names for the sides, which come before the usual ones.
    """
    values = {name: set(map(_word, choices)) for name, choices in declared.items()}
    for configuration in configurations:
        for name, value in configuration.items():
            values.setdefault(name, set()).add(_word(value))
    side_names = _side_names(values, names, least_axes)
    missing = [name for name in names[0] if name.lower() not in map(str.lower, values)]
    # A file that has none of them may be another tuner's, with the usual names.
    if configurations and missing and (len(missing) < len(names[0]) or not side_names):
        raise ReportError(
            f"No tuning parameter is named {missing[0]}. Name some of: {', '.join(values)}."
        )
    others = [name for name in values if name not in side_names]
    varying = [name for name in others if len(values[name]) > 1]
    source = _source({name: values[name] for name in others if name not in varying})

    def cells(configuration: JsonObject) -> JsonObject:
        sides = [str(configuration.get(name, 1)) for name in side_names]
        present = [name for name in varying if name in configuration]
        pairs = [f"{_word(name)}={_word(configuration[name])}" for name in present]
        return {
            "local_size": "x".join(sides) or UNKNOWN,
            "parameters": " ".join(pairs),
            "source": source,
            "pad": "xyz"[: len(side_names)],
        }

    return [cells(configuration) for configuration in configurations]


def _side_names(
    present: Collection[str], names: Sequence[Sequence[str]], least_axes: int
) -> list[str]:
    """One for each axis, empty where it has none. With no first side, the local size is unknown."""
    by_case = {name.lower(): name for name in present}
    for wanted in (*names, *_USUAL_NAMES):
        found = [by_case.get(name.lower(), "") for name in wanted[:3]]
        if any(found[:1]):
            axes = max(axis + 1 for axis, name in enumerate(found) if name)
            return [*found, "", ""][: max(axes, least_axes)]
    return []


def timing_cells(invalidity: str, times: list[Any], us_per_unit: float) -> JsonObject:
    """A row's status, with its median and samples or else its reason."""
    if invalidity not in _STATUS_OF_INVALIDITY:
        known = ", ".join(_STATUS_OF_INVALIDITY)
        raise ValueError(f"the invalidity {invalidity!r} is none of {known}")
    status = _STATUS_OF_INVALIDITY[invalidity]
    if status != "ok":
        return {"status": status, "reason": f"recorded as invalid: {invalidity}"}
    if not times or None in times:
        raise ValueError("a correct result has no time")
    samples_us = [round(float(time) * us_per_unit, 3) for time in times]
    return {
        "status": status,
        "median_us": round(statistics.median(samples_us), 4),
        "samples_us": " ".join(map(str, samples_us)),
    }


def _source(fixed: dict[str, set[str]]) -> str:
    """Fixed parameters, such as a filter's width, say which kernel was built."""
    text = " ".join(sorted(f"{name}={_word(value)}" for name, value in fixed.items()))
    return hashlib.sha256(text.encode()).hexdigest()[:12] if text else ""


def _word(value: object) -> str:
    return "_".join(str(value).split())
