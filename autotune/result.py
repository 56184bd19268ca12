"""What a tuning run found, as an answer, as report rows and as a cache entry."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from statistics import median
from typing import TYPE_CHECKING

from autotune.cache.entry import PRODUCT, Build, Entry, Seen, source_id
from autotune.candidate import Candidate, Trial, Value, format_macros
from autotune.code import Code
from autotune.measure.finals import Verdict
from autotune.opencl.devices import DeviceInfo
from autotune.problem import Problem
from autotune.report.table import COLUMNS, Row
from autotune.sizes import Size, divides, format_size
from autotune.survey import Survey

if TYPE_CHECKING:
    import pandas as pd

# Only through these can a kernel behave differently at another local size.
_GROUP_WORDS = r"local|group|barrier|##|\basm|__builtin"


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


@dataclass(frozen=True)
class Findings:
    problem: Problem
    code: Code
    device: DeviceInfo
    survey: Survey
    searched: Mapping[Candidate, Trial]
    verdict: Verdict
    complete: bool
    cold: bool

    @cached_property
    def trials(self) -> dict[Candidate, Trial]:
        """Fresh samples replace those of the search."""
        fresh = self.verdict.samples_us
        return {
            c: replace(t, status="ok", samples_us=tuple(fresh[c])) if c in fresh else t
            for c, t in self.searched.items()
        }

    @cached_property
    def _default_us(self) -> float | None:
        samples = self.verdict.samples_us
        return next((median(samples[c]) for c in samples if not c.local_size), None)

    def result(self) -> Result:
        winner, speedup = self.trials[self.verdict.winner], self.verdict.speedup
        candidate = winner.candidate
        gain = self._default_us / winner.median_us if self._default_us else None
        return Result(
            kernel=self.code.name,
            device=self.device,
            global_size=self.problem.global_size,
            local_size=candidate.local_size or None,
            launch_size=winner.launch_size,
            parameters=dict(candidate.parameters),
            macros=self.problem.macros_for(candidate),
            time_us=winner.median_us,
            driver_choice=self.survey.driver_choice,
            default_us=self._default_us,
            speedup=gain,
            speedup_interval=(min(speedup.low, gain), max(speedup.high, gain))
            if speedup and gain
            else None,
            gain=self.verdict.gain,
            tied=self.verdict.tied,
            legal=len(self.survey.space),
            complete=self.complete,
            advice=self.survey.padding_advice,
            rejected=tuple(trial for trial in self.trials.values() if not trial.right),
            rows=tuple(self._rows()),
        )

    def _rows(self) -> Iterable[Row]:
        problem, device, limits = self.problem, self.device, self.survey.build.limits
        choice = self.survey.driver_choice
        shared = {
            "device": device.name,
            "device_type": device.type,
            "driver": device.driver,
            "compute_units": device.compute_units,
            "kernel": self.code.name,
            "global_size": format_size(problem.global_size),
            "preferred_multiple": limits.multiple,
            "driver_choice": format_size(choice)
            if choice
            else ""
            if limits.required
            else "unknown",
            "source": source_id(self.code.digest, self.code.macros),
            "axis_limits": format_size(device.axis_limits),
            "pad": "".join(
                a for a, p in zip("xyz", problem.pad, strict=False) if p or problem.grid
            ),
            "bytes": problem.bytes_moved,
            "cold": "yes" if self.cold else "",
        }
        roles = dict.fromkeys((c for c in self.verdict.samples_us if c.local_size), "finalist")
        roles |= dict.fromkeys(self.verdict.tied, "tied") | {self.verdict.winner: "winner"}
        for candidate, trial in self.trials.items():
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
                "beyond_kernel_limit": "yes"
                if math.prod(candidate.local_size) > kernel_limit
                else "",
            }

    def entry(self) -> Entry:
        problem, limits = self.problem, self.survey.build.limits
        restricted = is_restricted(problem, self.trials.values())
        right = sorted(eligible(problem, self.trials.values()), key=self._rank)
        groups: dict[str, tuple[dict[str, str], list[str], list[str]]] = {}

        def group(trial: Trial) -> tuple[dict[str, str], list[str], list[str]]:
            macros = problem.macros_for(trial.candidate)
            return groups.setdefault(str(macros), (macros, [], []))

        for trial in right:
            launch = None if trial.launch_size == problem.global_size else trial.launch_size
            group(trial)[1].append(
                str(Seen(trial.candidate.local_size, self._level_us(trial), launch))
            )
        for trial in self.trials.values():
            # Overrunning when padded is the fault of the padding, not of the size.
            if trial.harmful and trial.candidate.local_size and not _overran_padded(problem, trial):
                group(trial)[2].append(format_size(trial.candidate.local_size))
        padded = [t for t in right if _is_padded(problem, t.candidate)]
        largest = max(math.prod(trial.candidate.local_size) for trial in right)
        refused = any(
            t.status == "refused" and t.candidate.local_size for t in self.trials.values()
        )
        kernel_limit = min(trial.kernel_limit for trial in right)
        return Entry(
            kernel=self.code.name,
            code=self.code.digest,
            macros=dict(self.code.macros),
            driver=self.device.driver,
            global_size=problem.global_size,
            builds=[Build(m, " ".join(ok), " ".join(bad)) for m, ok, bad in groups.values()],
            default_wins=self._default_wins(right) and not restricted,
            default_us=float(round(self._default_us or 0, 2)),
            restricted=restricted,
            pad=[axis and bool(padded) for axis in problem.pad],
            grid=bool(problem.grid),
            follows_size=problem.follows_size,
            uses_groups=self.code.mentions(_GROUP_WORDS),
            tied=self._tied_macros(),
            required=bool(limits.required),
            kernel_limit=min(kernel_limit, largest) if refused else kernel_limit,
            multiple=limits.multiple,
            local_bytes=self.device.local_bytes,
            complete=self.complete,
            tuned_at=datetime.now(UTC).isoformat(timespec="milliseconds"),
        )

    def _rank(self, trial: Trial) -> tuple[bool, bool, float]:
        candidate = trial.candidate
        return (
            candidate != self.verdict.winner,
            candidate not in self.verdict.tied,
            self._level_us(trial),
        )

    def _level_us(self, trial: Trial) -> float:
        """Search samples on the scale of the final ones, which are queued in longer runs."""
        return trial.median_us * (1 if trial.candidate in self.verdict.samples_us else self._drift)

    @cached_property
    def _drift(self) -> float:
        finalists = [candidate for candidate in self.verdict.samples_us if candidate.local_size]
        return median(self.trials[c].median_us / self.searched[c].median_us for c in finalists)

    def _default_wins(self, right: list[Trial]) -> bool:
        """Against a padded winner, the default competes with the sizes that divide."""
        winner = self.verdict.winner
        if not winner.local_size or not _is_padded(self.problem, winner):
            return not winner.local_size
        rivals = [t for t in right if not _is_padded(self.problem, t.candidate)]
        if self.problem.follows_size or self.problem.parameters or not self._default_us:
            return False
        if any(trial.candidate.local_size == self.survey.driver_choice for trial in rivals):
            return False
        return all(self._default_us < min(trial.samples_us) for trial in rivals)

    def _tied_macros(self) -> dict[str, int]:
        """The macros that change with the local size, and which side each one equals."""
        problem, space = self.problem, self.survey.space
        if not problem.defines:
            return {}
        sample = [space[index] for index in range(0, len(space), len(space) // 200 + 1)]
        sample += [candidate for candidate in self.trials if candidate.local_size]
        macros = [problem.macros_for(candidate) for candidate in sample]
        sides = [(*(*c.local_size, 0, 0)[:3], math.prod(c.local_size)) for c in sample]
        variants = [str(candidate.parameters) for candidate in sample]
        tied = {}
        for name in macros[0].keys() - problem.parameters.keys():
            values = [defined.get(name) for defined in macros]
            equal = [a for a in range(PRODUCT + 1) if values == [str(side[a]) for side in sides]]
            if equal or len(Counter(zip(variants, values, strict=True))) > len(set(variants)):
                tied[name] = equal[0] if equal else -1
        return tied


def is_restricted(problem: Problem, trials: Iterable[Trial]) -> bool:
    limited = problem.where or problem.local_sizes is not None
    return bool(limited) or any(trial.harmful for trial in trials)


def eligible(problem: Problem, trials: Iterable[Trial]) -> list[Trial]:
    """The sizes that may win. One overrun shows that the kernel does not check its bounds."""
    sized = [trial for trial in trials if trial.candidate.local_size]
    unchecked = any(_overran_padded(problem, trial) for trial in sized)
    return [t for t in sized if t.right and not (unchecked and _is_padded(problem, t.candidate))]


def _is_padded(problem: Problem, candidate: Candidate) -> bool:
    return any(problem.pad) and not divides(candidate.local_size, problem.grid_for(candidate))


def _overran_padded(problem: Problem, trial: Trial) -> bool:
    return (trial.overran or trial.status == "crashed") and _is_padded(problem, trial.candidate)
