"""What `tune` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from autotune.candidate import Candidate, Trial, Value
from autotune.opencl.devices import DeviceInfo
from autotune.report.table import COLUMNS, Row
from autotune.sizes import Size

if TYPE_CHECKING:
    import optuna
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Result:
    """All times are medians of the final, fresh samples."""

    kernel: str
    device: DeviceInfo
    global_size: Size
    local_size: Size | None  # None if the driver's choice beats every legal size tried
    launch_size: Size  # the global size to launch it with: padded, or from the grid
    split: bool  # the local size does not divide it: `autotune.tuned` and `run` launch in parts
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
    complete: bool  # False if the budget ended the search, or if `noisy`
    noisy: bool  # the machine was too noisy to rule out that another size is far faster
    advice: str  # on anything that limits the result
    rejected: tuple[Trial, ...] = field(repr=False)
    rows: tuple[Row, ...] = field(repr=False)
    study: "optuna.Study" = field(repr=False)  # of the search; its values are not the final ones

    def __getstate__(self) -> dict[str, object]:
        """Pickled without the study's sampler, whose model is large and which may not pickle."""
        from autotune.search.trials import copy_of

        return vars(self) | {"study": copy_of(self.study.get_trials(deepcopy=False))}

    @cached_property
    def trials(self) -> "pd.DataFrame":
        """The report: one row for each candidate that was tried."""
        import pandas as pd  # a third of a second that most runs do not need

        return pd.DataFrame(self.rows, columns=list(COLUMNS))
