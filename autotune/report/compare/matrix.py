"""What one device's winner costs on the others."""

import math
from collections.abc import Hashable

import pandas as pd

from autotune.report.compare.runs import CANDIDATE_COLUMNS, PROBLEM_COLUMNS, Runs
from autotune.report.table import parse_local_size
from autotune.sizes import parse_size


def slowdown_matrix(runs: Runs) -> pd.DataFrame:
    """One row for each winner on each device that has the same problem."""
    winners = runs.winners.loc[
        runs.winners["candidate"] >= 0,
        [*PROBLEM_COLUMNS, "device", *CANDIDATE_COLUMNS, "candidate"],
    ]
    devices = runs.winners[["problem", "device"]].reset_index()
    measured = runs.trials.loc[
        runs.trials["candidate"].isin(winners["candidate"]),
        ["run", "candidate", "status", "median_us", "slowdown", "reason"],
    ]
    matrix = (
        winners.rename(columns={"device": "tuned_on"})
        .merge(devices.rename(columns={"device": "run_on"}), on="problem")
        .merge(measured.rename(columns={"status": "outcome"}), "left", on=["run", "candidate"])
    )
    absent = matrix["outcome"].isna().to_numpy()
    if absent.any():
        reasons = _why_illegal(matrix.loc[absent, ["run", *CANDIDATE_COLUMNS]], runs)
        matrix.loc[absent, "reason"] = reasons
        matrix.loc[absent, "outcome"] = ["illegal" if why else "not_measured" for why in reasons]
    answers = ["outcome", "median_us", "slowdown", "reason"]
    return matrix[[*PROBLEM_COLUMNS, "tuned_on", "run_on", *CANDIDATE_COLUMNS, *answers]]


def _why_illegal(absent: pd.DataFrame, runs: Runs) -> list[str]:
    """Only a limit that the device's own report states makes a size illegal; else ""."""
    sizes = {cell: parse_local_size(cell) for cell in runs.trials["local_size"].unique()}
    work_items = {cell: float(math.prod(size)) for cell, size in sizes.items() if size is not None}
    kernel_limits = _kernel_limits(runs.trials, work_items)
    axis_limits = {
        run: parse_size(cell) for run, cell in runs.winners["axis_limits"].items() if cell
    }

    def reason(run: int, cell: str, parameters: str) -> str:
        local_size = sizes[cell]
        if local_size is None:
            return ""
        for axis, side, most in zip("xyz", local_size, axis_limits.get(run, ()), strict=False):
            if side > most:
                return f"{side} work-items along {axis} exceed the device's limit of {most}"
        limit = kernel_limits.get((run, parameters), math.inf)
        if work_items[cell] > limit:
            return f"{work_items[cell]:.0f} work-items exceed the kernel's limit of {limit:.0f}"
        return ""

    return [reason(*row) for row in absent.itertuples(index=False, name=None)]


def _kernel_limits(trials: pd.DataFrame, work_items: dict[str, float]) -> dict[Hashable, float]:
    """By run and parameters: each set of parameters is its own build, with its own limit."""
    ran = trials["local_size"].map(work_items).where(trials["median_us"].notna())
    builds = (
        trials[["run", "parameters", "kernel_limit"]]
        .assign(ran=ran)
        .groupby(["run", "parameters"], sort=False)
        .max()
        .astype(float)
    )
    # Some drivers run groups beyond the limit they report; there it proves nothing.
    exceeded = builds["ran"] > builds["kernel_limit"]
    return builds["kernel_limit"].mask(exceeded).dropna().to_dict()
