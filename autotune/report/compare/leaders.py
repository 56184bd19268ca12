"""The leading candidates of other devices' reports, which `tune --also` measures too.

`tune` imports this module, so pandas loads only once there is a report to read.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from autotune.candidate import Candidate
from autotune.report.table import parse_parameters
from autotune.sizes import DEFAULT_LAUNCH, Size, format_size, parse_size

if TYPE_CHECKING:
    import pandas as pd

LEADERS_PER_DEVICE = 3


def read_leaders(reports: Sequence[Path]) -> Callable[[str, Size], list[Candidate]]:
    """A function from a kernel's name and global size to its leading candidates in `reports`.

    The reports are read here, once, so that a bad one fails before any tuning.
    """
    if not reports:
        return lambda kernel, global_size: []
    from autotune.report.read import read_reports

    return partial(leading_candidates, read_reports(reports))


def leading_candidates(table: "pd.DataFrame", kernel: str, global_size: Size) -> list[Candidate]:
    """Each device's few leading candidates in a `read_reports` table, the winners first."""
    from autotune.report.compare.runs import CANDIDATE_COLUMNS, split_runs

    rows = table[(table["kernel"] == kernel) & (table["global_size"] == format_size(global_size))]
    if rows.empty:
        return []
    runs = split_runs(rows).latest()
    trials = runs.trials
    # Where the default won, the size behind it is what another device can try.
    sizes = trials["local_size"].mask(
        trials["local_size"] == DEFAULT_LAUNCH, trials["driver_choice"]
    )
    usable = sizes.str.match(r"\d") & trials["median_us"].notna()
    trials = trials.assign(
        local_size=sizes,
        lost=trials["candidate"] != trials["run"].map(runs.winners["candidate"]),
        rough=trials["status"] != "ok",
        searched=trials["role"] == "",
    )
    ranked = trials[usable].sort_values(["lost", "rough", "searched", "median_us"])
    distinct = ranked.drop_duplicates(["run", *CANDIDATE_COLUMNS])
    leaders = distinct.groupby("run").head(LEADERS_PER_DEVICE)[CANDIDATE_COLUMNS].drop_duplicates()
    pairs = [(parse_size(size), parse_parameters(text)) for size, text in leaders.to_numpy()]
    return [
        Candidate(size, parameters) for size, parameters in pairs if len(size) == len(global_size)
    ]
