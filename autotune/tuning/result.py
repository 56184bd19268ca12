"""What a tuning run found, as an answer and as report rows."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from autotune.cache.entry import source_id
from autotune.candidate import Candidate, Trial, Value, format_macros
from autotune.opencl.devices import DeviceInfo
from autotune.report.table import COLUMNS, Row
from autotune.sizes import Size, format_size
from autotune.tuning.outcome import Findings

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Result:
    """All times are medians of the final, fresh samples."""

    kernel: str
    device: DeviceInfo
    global_size: Size
    local_size: Size | None  # None if the driver's choice beats every legal size
    launch_size: Size  # the global size to launch it with: padded, or from the grid
    parameters: Mapping[str, Value]
    macros: Mapping[str, str]  # the parameters, and what `defines` adds
    time_us: float
    driver_choice: Size | None  # None if unknown
    default_us: float | None  # None if there is no default launch, or it is not right
    speedup: float | None
    speedup_interval: tuple[float, float] | None  # 95% confidence
    gain: bool  # measurably faster than the driver's choice
    tied: tuple[Candidate, ...]
    legal: int
    complete: bool  # False if the budget ended the search
    advice: str = field(repr=False)
    rejected: tuple[Trial, ...] = field(repr=False)
    rows: tuple[Row, ...] = field(repr=False)

    @cached_property
    def trials(self) -> "pd.DataFrame":
        import pandas as pd  # a third of a second that most runs do not need

        return pd.DataFrame(self.rows, columns=list(COLUMNS))


def make_result(found: Findings) -> Result:
    winner, speedup = found.trials[found.verdict.winner], found.verdict.speedup
    candidate = winner.candidate
    gain = found.default_us / winner.median_us if found.default_us else None
    interval = (min(speedup.low, gain), max(speedup.high, gain)) if speedup and gain else None
    return Result(
        kernel=found.code.name,
        device=found.device,
        global_size=found.problem.global_size,
        local_size=candidate.local_size or None,
        launch_size=winner.launch_size,
        parameters=dict(candidate.parameters),
        macros=found.problem.macros_for(candidate),
        time_us=winner.median_us,
        driver_choice=found.survey.driver_choice,
        default_us=found.default_us,
        speedup=gain,
        speedup_interval=interval,
        gain=found.verdict.gain,
        tied=found.verdict.tied,
        legal=len(found.survey.space),
        complete=found.complete,
        advice=found.survey.padding_advice,
        rejected=tuple(trial for trial in found.trials.values() if not trial.right),
        rows=tuple(_rows(found)),
    )


def _rows(found: Findings) -> Iterable[Row]:
    problem, device, limits = found.problem, found.device, found.survey.build.limits
    choice = found.survey.driver_choice
    unknown = "" if limits.required else "unknown"
    shared = {
        "device": device.name,
        "device_type": device.type,
        "driver": device.driver,
        "compute_units": device.compute_units,
        "kernel": found.code.name,
        "global_size": format_size(problem.global_size),
        "preferred_multiple": limits.multiple,
        "driver_choice": format_size(choice) if choice else unknown,
        "source": source_id(found.code.digest, found.code.macros),
        "axis_limits": format_size(device.axis_limits),
        "pad": "".join(a for a, p in zip("xyz", problem.pad, strict=False) if p or problem.grid),
        "bytes": problem.bytes_moved,
        "cold": "yes" if found.cold else "",
    }
    roles = dict.fromkeys((c for c in found.verdict.samples_us if c.local_size), "finalist")
    roles |= dict.fromkeys(found.verdict.tied, "tied") | {found.verdict.winner: "winner"}
    for candidate, trial in found.trials.items():
        kernel_limit = trial.kernel_limit or limits.kernel_group
        changed = trial.launch_size not in ((), problem.global_size)
        yield shared | {  # type: ignore[misc]
            "kernel_limit": kernel_limit,
            "local_size": format_size(candidate.local_size or None),
            "status": trial.status,
            "median_us": round(trial.median_us, 3) if trial.right else None,
            "samples_us": " ".join(str(round(sample, 3)) for sample in trial.samples_us),
            "parameters": format_macros(candidate.parameters),
            "role": roles.get(candidate, ""),
            "reason": trial.reason,
            "launch_size": format_size(trial.launch_size) if changed else "",
            "beyond_kernel_limit": "yes" * (math.prod(candidate.local_size) > kernel_limit),
        }
