"""What one device's winner costs on the others, and which one size costs least everywhere."""

import math

import numpy as np
import pandas as pd

from autotune.report.compare.runs import CANDIDATE
from autotune.sizes import parse_size

PROBLEM = ["problem", "kernel", "global_size"]


def slowdown_matrix(runs: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """One row for each winner on each device that has the same problem."""
    winners = runs.loc[runs["candidate"] >= 0, [*PROBLEM, "device", *CANDIDATE, "candidate"]]
    targets = runs[["problem", "device"]].reset_index()
    measured = trials.loc[
        trials["candidate"].isin(winners["candidate"]),
        ["run", "candidate", "status", "median_us", "slowdown", "reason"],
    ]
    matrix = (
        winners.rename(columns={"device": "tuned_on"})
        .merge(targets.rename(columns={"device": "run_on"}), on="problem")
        .merge(measured.rename(columns={"status": "outcome"}), "left", on=["run", "candidate"])
    )
    absent = matrix["outcome"].isna().to_numpy()
    if absent.any():
        reasons = _why_illegal(matrix.loc[absent, ["run", *CANDIDATE]], runs, trials)
        matrix.loc[absent, "reason"] = reasons
        matrix.loc[absent, "outcome"] = ["illegal" if why else "not_measured" for why in reasons]
    answers = ["outcome", "median_us", "slowdown", "reason"]
    return matrix[[*PROBLEM, "tuned_on", "run_on", *CANDIDATE, *answers]]


def _why_illegal(absent: pd.DataFrame, runs: pd.DataFrame, trials: pd.DataFrame) -> list[str]:
    """Only a limit that the device's own report states makes a size illegal; else ""."""
    sizes = {text: parse_size(text) for text in {*trials["local_size"].unique()} - {"default"}}
    sizes["default"] = ()
    items = {text: float(math.prod(size)) for text, size in sizes.items()}
    # Each set of parameters is its own build, with its own limit.
    builds = (
        trials[["run", "parameters", "kernel_limit"]]
        .assign(ran=trials["local_size"].map(items).where(trials["median_us"].notna()))
        .groupby(["run", "parameters"], sort=False)
        .max()
        .astype(float)
    )
    # Some drivers run groups beyond the limit they report; there it proves nothing.
    limits = builds["kernel_limit"].mask(builds["ran"] > builds["kernel_limit"]).dropna().to_dict()
    axes = {run: parse_size(text) for run, text in runs["axis_limits"].items() if text}

    def reason(run: int, size: str, parameters: str) -> str:
        for axis, side, most in zip("xyz", sizes[size], axes.get(run, ()), strict=False):
            if side > most:
                return f"{side} work-items along {axis} exceed the device's limit of {most}"
        if items[size] > (limit := limits.get((run, parameters), math.inf)):
            return f"{items[size]:.0f} work-items exceed the kernel's limit of {limit:.0f}"
        return ""

    return [reason(*cell) for cell in absent.itertuples(index=False, name=None)]


def portable_sizes(runs: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """Per problem with several devices, the size timed on all whose worst slowdown is least."""
    problems = runs.groupby(PROBLEM, sort=False).size().rename("devices").reset_index()
    problems = problems[problems["devices"] > 1]
    timed = trials[["problem", "candidate", "slowdown"]].dropna(subset="slowdown")
    spread = (
        timed.groupby(["problem", "candidate"], sort=False)["slowdown"]
        .agg(devices="size", worst_slowdown="max", mean_slowdown="mean", row="idxmax")
        .reset_index()
        .merge(problems[["problem", "devices"]])
        .join(trials[[*CANDIDATE, "device"]].rename(columns={"device": "worst_device"}), on="row")
    )
    is_default = spread["local_size"] == "default"
    sizes = spread[~is_default].sort_values(["worst_slowdown", "mean_slowdown"], kind="stable")
    answers = ["problem", *CANDIDATE, "worst_slowdown", "worst_device"]
    portable = problems.merge(sizes.drop_duplicates("problem")[answers], "left", on="problem")
    counts = sizes["problem"].value_counts()
    portable["shared_candidates"] = counts.reindex(portable["problem"], fill_value=0).to_numpy()
    default = np.maximum(runs["default_us"] / runs["median_us"], 1.0)
    worst = pd.Series(default).fillna(np.inf).groupby(runs["problem"]).max().replace(np.inf, np.nan)
    portable["default_worst_slowdown"] = worst.reindex(portable["problem"]).to_numpy()
    return portable.fillna(dict.fromkeys([*CANDIDATE, "worst_device"], ""))
