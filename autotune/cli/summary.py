"""Tuning results as text and as JSON."""

from collections.abc import Sequence
from typing import Any

from autotune.candidate import Candidate, format_macros
from autotune.cli.output import format_time, out, plain, print_json, print_table, print_title
from autotune.sizes import DEFAULT_LAUNCH, format_size
from autotune.tuning.result import Result

_LISTED = 5


def print_result(result: Result) -> None:
    print_title(result.kernel, result.global_size, result.device.name)
    winner = _winner(result) if result.local_size else "the driver's choice (pass None)"
    if result.launch_size != result.global_size:
        winner += f", launched as {format_size(result.launch_size)}"
    if result.split:
        winner += ", as a split launch"
    lines = [
        (
            "Winner",
            ", ".join(filter(None, [winner, format_time(result.time_us), _bandwidth(result)])),
        )
    ]
    lines += [("Driver's choice", _default(result)), ("Speed-up", _speedup(result))]
    if result.tied:
        lines.append(("Tied", _some([str(candidate) for candidate in result.tied])))
    tried = _tried(result)
    cut = "" if result.complete or result.noisy else "; the budget ended the search"
    lines.append(
        ("Tried", f"{min(tried, result.legal)} of {result.legal:,} legal, output checked{cut}")
    )
    # The line on the driver's choice says enough of a default launch that was not made.
    rejected = [t for t in result.rejected if t.harmful or not t.candidate.is_default]
    for status in dict.fromkeys(trial.status for trial in rejected):
        trials = [trial for trial in rejected if trial.status == status]
        names = _some([str(trial.candidate) for trial in trials])
        lines.append((f"Rejected: {status}", names))
        lines.append(("", f"{trials[0].candidate}: {trials[0].reason}"))
    for label, text in lines:
        out.print(plain(f"  {label:<17} {text}"), style="green" if label == "Winner" else None)
    if result.advice:
        out.print(result.advice)
    out.print()


def print_all(done: Sequence[tuple[str | None, Result]], as_json: bool) -> None:
    """After the last result, each with its problem's task."""
    if as_json:
        objects = [_as_json(result) for _, result in done]
        print_json(objects[0] if len(objects) == 1 else objects)
    elif len(done) > 1:
        _print_overview(done)


def _print_overview(done: Sequence[tuple[str | None, Result]]) -> None:
    """One line each. Of the problems that share a task and a device, the fastest is marked."""
    several = len({result.device for _, result in done}) > 1
    rows = []
    for task, result in done:
        rivals = [r for t, r in done if task and t == task and r.device == result.device]
        fastest = len(rivals) > 1 and result is min(rivals, key=lambda rival: rival.time_us)
        gain = f"{result.speedup:.2f}x" if result.gain else "no gain" if result.speedup else ""
        rows.append(
            [result.device.name] * several
            + [result.kernel, format_size(result.global_size), _winner(result)]
            + [
                format_time(result.time_us),
                _bandwidth(result),
                gain,
                f"<- fastest {task}" * fastest,
            ]
        )
    headers = ["Kernel", "Global size", "Winner", "Time", "Bandwidth", "Speed-up", ""]
    print_table(["Device"] * several + headers, rows)


def _as_json(result: Result) -> dict[str, Any]:
    plain_fields = {k: v for k, v in vars(result).items() if k not in ("rows", "trials", "study")}
    rejected = [
        _candidate(trial.candidate) | {"status": trial.status, "reason": trial.reason}
        for trial in result.rejected
    ]
    return plain_fields | {
        "device": result.device.name,
        "tied": [_candidate(candidate) for candidate in result.tied],
        "tried": _tried(result),
        "rejected": rejected,
    }


def _tried(result: Result) -> int:
    return sum(row["local_size"] != DEFAULT_LAUNCH for row in result.rows)


def _candidate(candidate: Candidate) -> dict[str, Any]:
    return {"local_size": candidate.local_size, "parameters": candidate.parameters}


def _winner(result: Result) -> str:
    size = format_size(result.local_size)
    return f"{size} with {format_macros(result.macros)}" if result.macros else size


def _bandwidth(result: Result) -> str:
    moved = result.rows[0]["bytes"]
    return f"{float(moved) / result.time_us / 1e3:,.1f} GB/s" if moved else ""


def _default(result: Result) -> str:
    row = next((row for row in result.rows if row["local_size"] == DEFAULT_LAUNCH), None)
    if row is None:
        return "none: the kernel requires a size"
    size = (
        f"{row['driver_choice']} with {row['parameters']}"
        if row["parameters"]
        else row["driver_choice"]
    )
    return f"{size}, {format_time(result.default_us) if result.default_us else row['status']}"


def _speedup(result: Result) -> str:
    if not result.speedup_interval:
        return "no baseline to compare with"
    low, high = result.speedup_interval
    figure = f"{result.speedup:.2f}x (95% interval {low:.2f} to {high:.2f})"
    return figure if result.gain else f"no gain over the driver's choice: {figure}"


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more
