"""Sorts report rows into problems and runs, and finds each run's winner.

A problem is a kernel's name, source, global size and cache state. A run is one problem in one
report, on one device and driver.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from autotune.device_names import tell_apart
from autotune.report.table import UNKNOWN, parse_parameters
from autotune.sizes import DEFAULT_LAUNCH

Note = tuple[str, str]
"""A problem's label, and something to know about it."""

TOLERANCE = 0.03
"""Smaller changes count as the same: separate runs drift in ways that their samples do not show."""

CANDIDATE_COLUMNS = ["local_size", "parameters"]
PROBLEM_COLUMNS = ["problem", "kernel", "global_size"]
"""What names a problem in a comparison's tables."""
_PROBLEM_KEY = ["kernel", "global_size", "source", "cold"]


@dataclass(frozen=True)
class Runs:
    """Report rows, sorted into runs."""

    trials: pd.DataFrame
    """The rows, with `problem`, `run`, `candidate` and `slowdown`."""
    winners: pd.DataFrame
    """Each run's winner, indexed by run. `latest` marks a device's last run of a problem."""
    notes: list[Note]

    def latest(self) -> "Runs":
        """Only each device's last run of each problem."""
        winners = self.winners[self.winners["latest"]]
        if len(winners) == len(self.winners):
            return self  # spares a copy of all trials
        return Runs(self.trials[self.trials["run"].isin(winners.index)], winners, self.notes)


def split_runs(rows: pd.DataFrame) -> Runs:
    """Sort the rows of a `read_reports` table."""
    trials = rows.reset_index(drop=True)
    trials["device"] = _device_labels(trials)
    trials["run"] = _numbered(trials, ["report", "device", "driver", *_PROBLEM_KEY])
    trials["candidate"] = _numbered(trials, CANDIDATE_COLUMNS)
    runs = trials.drop_duplicates("run").set_index("run")
    notes = _identify(runs, trials)
    for column in ("problem", *_PROBLEM_KEY):
        trials[column] = runs[column].take(trials["run"].to_numpy()).set_axis(trials.index)
    trials = _without_repeats(trials, notes)

    winners = _winners(trials)
    for column in (*CANDIDATE_COLUMNS, "samples_us", "role", "status"):
        runs[column] = winners[column].reindex(runs.index, fill_value="")
    runs["candidate"] = winners["candidate"].reindex(runs.index, fill_value=-1)
    runs["median_us"] = winners["median_us"]
    defaults = trials[trials["local_size"] == DEFAULT_LAUNCH].groupby("run")
    runs["default_us"] = defaults["median_us"].min()
    runs["default_status"] = defaults["status"].first().reindex(runs.index, fill_value="")
    runs["latest"] = ~runs.duplicated(["problem", "device"], keep="last")
    # A lucky search sample may undercut the winner's careful timing, but it does not beat it.
    winner_us = runs["median_us"].to_numpy()[trials["run"].to_numpy()]
    trials["slowdown"] = np.maximum(trials["median_us"] / winner_us, 1.0)
    by_problem = np.argsort(pd.factorize(runs["problem"])[0], kind="stable")
    return Runs(trials, runs.iloc[by_problem], notes)


def _device_labels(trials: pd.DataFrame) -> "pd.Series[str]":
    keys = pd.DataFrame({"name": trials["device"], "units": trials["compute_units"].fillna(0)})
    names, units = zip(*keys.drop_duplicates().itertuples(index=False), strict=True)
    labels = tell_apart(names, [int(count) or None for count in units])
    if labels == list(names):
        return trials["device"]
    return pd.Series(np.array(labels, object)[_numbered(keys, ["name", "units"])], dtype=object)


def _numbered(frame: pd.DataFrame, columns: list[str]) -> "pd.Series[int]":
    return frame.groupby(columns, sort=False).ngroup()


def _identify(runs: pd.DataFrame, trials: pd.DataFrame) -> list[Note]:
    """Give each run its `problem` label, filling in only what one reading allows."""
    found = _name_the_nameless(runs, trials)
    keys = list(runs[_PROBLEM_KEY].itertuples(index=False, name=None))
    sources: dict[tuple[str, str], set[str]] = defaultdict(set)
    states: dict[tuple[str, str], set[str]] = defaultdict(set)
    for kernel, size, source, cold in keys:
        sources[kernel, size].update([source] if source else [])
        states[kernel, size].add(cold)
    labels, chosen = [], []
    for run, (kernel, size, source, cold) in enumerate(keys):
        label, known = f"{kernel} {size}", sources[kernel, size]
        if len(known) > 1:
            label += f" (source {source or UNKNOWN})"
            found.append((run, "Different kernel sources share this name and are kept apart."))
        elif known and not source:
            (source,) = known
            found.append((run, "Some reports record no source, so the name alone matched them."))
        if len(states[kernel, size]) > 1:
            found.append((run, "Cold and warm timings are kept apart."))
        labels.append(f"{label} (cold)" if cold else label)
        chosen.append(source)
    runs["problem"] = pd.Series(labels, runs.index, dtype=object)
    runs["source"] = pd.Series(chosen, runs.index, dtype=object)
    return [(labels[run], note) for run, note in found]


def _name_the_nameless(runs: pd.DataFrame, trials: pd.DataFrame) -> list[tuple[int, str]]:
    """Other tools' T4 files name no kernel; their tuning parameters are all there is to go by."""
    nameless = (runs["kernel"] == UNKNOWN).to_numpy()
    if not nameless.any():
        return []
    last = trials.drop_duplicates("run", keep="last").sort_values("run")
    spaces = [
        (tuple(sorted(parse_parameters(parameters))), size.count("x"), source)
        for size, parameters, source in last[[*CANDIDATE_COLUMNS, "source"]].itertuples(index=False)
    ]
    names = list(runs[["kernel", "global_size"]].itertuples(index=False, name=None))
    named = defaultdict(set)
    for run in np.flatnonzero(~nameless).tolist():
        named[spaces[run]].add(names[run])
    notes = []
    for run in np.flatnonzero(nameless).tolist():
        parameters, matches = spaces[run][0], named[spaces[run]]
        if parameters and len(matches) == 1:
            runs.loc[run, ["kernel", "global_size"]] = [*min(matches)]
        elif parameters:
            runs.loc[run, "kernel"] = f"{UNKNOWN}({', '.join(parameters)})"
        report = runs["report"].iloc[run]
        notes.append((run, f"{report} names no kernel and was matched by its tuning parameters."))
    return notes


def _without_repeats(trials: pd.DataFrame, notes: list[Note]) -> pd.DataFrame:
    repeated = trials[trials.duplicated(["run", "candidate"], keep=False)]
    if repeated.empty:
        return trials
    notes += [
        (problem, f"{report} repeats candidates; a failure counts, else the last row.")
        for problem, report in repeated[["problem", "report"]].drop_duplicates().to_numpy()
    ]
    ranked = repeated.iloc[np.argsort(repeated["median_us"].isna().to_numpy(), kind="stable")]
    return trials.drop(ranked.index[ranked.duplicated(["run", "candidate"], keep="last")])


def _winners(trials: pd.DataFrame) -> pd.DataFrame:
    """The named winner, else the fastest `ok` row, else the fastest pruned one."""
    timed = trials[["run", "median_us", "role", "status", "local_size"]].dropna(subset="median_us")
    # The default is one of the sizes timed again, so noise alone must not make it win.
    handicap = np.where(timed["local_size"] == DEFAULT_LAUNCH, 1 + TOLERANCE, 1)
    score = timed["median_us"] * handicap
    order = np.lexsort((score, timed["status"] != "ok", timed["role"] != "winner"))
    best = timed["run"].iloc[order].drop_duplicates()
    return trials.loc[best.index].set_index("run")
