"""The one size to ship: that which costs least on the device where it costs most."""

import numpy as np
import pandas as pd

from autotune.report.compare.runs import CANDIDATE_COLUMNS, PROBLEM_COLUMNS, Runs
from autotune.sizes import DEFAULT_LAUNCH


def portable_sizes(runs: Runs) -> pd.DataFrame:
    """Per problem with several devices, the size timed on all whose worst slowdown is least."""
    problems = (
        runs.winners.groupby(PROBLEM_COLUMNS, sort=False).size().rename("devices").reset_index()
    )
    problems = problems[problems["devices"] > 1]
    shared = _timed_on_all_devices(runs.trials, problems)
    ranked = shared.sort_values(["worst_slowdown", "mean_slowdown"], kind="stable")
    answers = ["problem", *CANDIDATE_COLUMNS, "worst_slowdown", "worst_device"]
    portable = problems.merge(ranked.drop_duplicates("problem")[answers], "left", on="problem")
    counts = shared["problem"].value_counts()
    portable["shared_candidates"] = counts.reindex(portable["problem"], fill_value=0).to_numpy()
    default_worst = _default_worst_slowdown(runs.winners)
    portable["default_worst_slowdown"] = default_worst.reindex(portable["problem"]).to_numpy()
    return portable.fillna(dict.fromkeys([*CANDIDATE_COLUMNS, "worst_device"], ""))


def _timed_on_all_devices(trials: pd.DataFrame, problems: pd.DataFrame) -> pd.DataFrame:
    """Such candidates, but for the default launch, with their worst and mean slowdowns."""
    timed = trials[["problem", "candidate", "slowdown"]].dropna(subset="slowdown")
    names = trials[[*CANDIDATE_COLUMNS, "device"]].rename(columns={"device": "worst_device"})
    shared = (
        timed.groupby(["problem", "candidate"], sort=False)["slowdown"]
        .agg(devices="size", worst_slowdown="max", mean_slowdown="mean", worst_row="idxmax")
        .reset_index()
        .merge(problems[["problem", "devices"]])
        .join(names, on="worst_row")
    )
    return shared[shared["local_size"] != DEFAULT_LAUNCH]


def _default_worst_slowdown(winners: pd.DataFrame) -> "pd.Series[float]":
    """By problem; NaN where any device lacks a time for the default launch."""
    slowdowns = (winners["default_us"] / winners["median_us"]).clip(lower=1.0)
    worst = slowdowns.fillna(np.inf).groupby(winners["problem"]).max()
    return worst.replace(np.inf, np.nan)
