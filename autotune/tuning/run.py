"""One tuning run, stage by stage. It reaches the device only through the measurer."""

import math

from autotune.candidate import Trial
from autotune.measure.measurer import Measurer
from autotune.search.journal import Journal
from autotune.search.study import Search
from autotune.tuning.baseline import (
    breaks_at_other_sizes,
    launch_default,
    launch_reference,
    stop_if_hopeless,
)
from autotune.tuning.odd_shapes import try_odd_shapes
from autotune.tuning.outcome import Outcome
from autotune.tuning.proof import prove_sizes
from autotune.tuning.settings import Settings
from autotune.tuning.setup import Setup
from autotune.tuning.winner import choose_winner


def run(setup: Setup, measurer: Measurer, journal: Journal, settings: Settings) -> Outcome:
    results: list[Trial] = []

    def on_trial(trial: Trial) -> None:
        results.append(trial)
        if settings.progress:
            settings.progress(trial, len(setup.space))
        stop_if_hopeless(results)

    def is_futile() -> bool:
        return settings.for_program and breaks_at_other_sizes(search.trials.values())

    # 1. Open the study, with the trials of an interrupted run or of other hosts.
    search = Search(
        setup.space,
        measurer,
        setup.global_size,
        setup.hardware,
        journal=journal,
        sampler=settings.sampler,
        seed=settings.seed,
        on_trial=on_trial,
        is_plain=setup.is_plain,
    )

    # 2. Baseline: what the output should be, and what the user gets today.
    if (first := launch_reference(setup, measurer, search)).right:
        results.append(first)
    launch_default(setup, search)

    # 3. Search: sizes that won elsewhere, the sampler's draws, and sizes that were asked for.
    began = measurer.clock_s()
    search.measure(setup.hints)
    complete = search.run(began + (settings.budget or math.inf), settings.exhaustive, is_futile)
    asked = [*setup.incumbents, *setup.loose_ends, *settings.also]
    search.measure([setup.named] if is_futile() and setup.named else asked)

    # 4. Odd shapes, which test the kernel rather than its speed.
    if not is_futile():
        try_odd_shapes(setup, search)
    search.settle()
    search_s = measurer.clock_s() - began

    # 5. Padded and group-aware sizes earn their place, on data that is harder on them.
    unproven = prove_sizes(setup, measurer, search, settings)

    # 6. Race and finals on fresh samples, then the winner's last check.
    standings = choose_winner(setup, measurer, search, unproven, search_s)
    return Outcome(
        search.trials, unproven, standings, complete and not standings.noisy, search.finish()
    )
