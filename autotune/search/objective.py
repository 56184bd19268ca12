"""One trial: a checked launch, then timed ones for as long as the pruner allows."""

from dataclasses import replace

import optuna

from autotune.candidate import Candidate, Trial
from autotune.measure.measurer import Measurer
from autotune.search.constants import SAMPLING


def evaluate(candidate: Candidate, measurer: Measurer, trial: optuna.Trial, cpu: bool) -> Trial:
    measured = measurer.check(candidate)
    if not measured.right:
        return measured
    samples: list[float] = []  # without the checked launch, which may run cold
    # The check has pushed the kernel's data out of the cache, so the next launch runs cold too.
    warm_ups = int(measured.median_us < SAMPLING.warm_up_below_us and not (cpu or measurer.cold))
    for step, rounds in enumerate(_rounds(measured.median_us, measurer.cold)):
        trial.report(measured.median_us, step)
        if trial.should_prune():
            return replace(measured, status="pruned")
        if not (timed := measurer.time([candidate], warm_ups + rounds)):
            return measurer.failures[candidate]
        samples += timed[candidate][warm_ups:]
        warm_ups = 0
        measured = replace(measured, samples_us=tuple(samples))
    return measured


def _rounds(launch_us: float, cold: bool) -> list[int]:
    """How many launches each step adds."""
    if launch_us > SAMPLING.slow_launch_us:
        return [1] if cold else []
    first = SAMPLING.short_launches if launch_us < SAMPLING.short_launch_us else 1
    affordable = int(SAMPLING.second_step_us / launch_us)
    return [first, min(SAMPLING.most_launches, max(SAMPLING.least_launches, affordable))]
