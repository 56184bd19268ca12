"""The first launches of a run: the reference launch, and the default launch."""

from collections.abc import Collection, Sequence
from statistics import median

from autotune.candidate import Candidate, Trial
from autotune.checks import advice
from autotune.errors import CheckError, ProblemError
from autotune.measure.measurer import Measurer
from autotune.search.study import Search
from autotune.tuning.setup import Setup

_HOPELESS = 8  # this many launches that all crash or overrun
_MOST_CRASHES, _MOST_WRONG = 2, 5  # of a program's kernel; the second while no other size works
_WARM_UP_S = 0.1
_WARM_UP_STEP_US, _WARM_UP_STEP_ROUNDS = 2000, 10  # whichever is less
_SETTLED = 0.98  # of the step before


def launch_reference(setup: Setup, measurer: Measurer, search: Search) -> Trial:
    """The first starter that runs. Where the user gave the output, any later size can serve."""
    for candidate in setup.starters:
        known = search.trials.get(candidate)
        trial = known if known and not known.right else search.check(candidate)
        if trial.right:
            _warm_up(measurer, candidate, trial.median_us)
        if trial.right or setup.has_reference_values:
            return trial
    raise ProblemError(
        f"The reference launch ({candidate}) cannot run: {trial.reason}. "
        "Name a size that `autotune space` lists (--reference SIZE)."
    )


def launch_default(setup: Setup, search: Search) -> None:
    if not setup.default or setup.default in search.trials:
        return
    if setup.default_refusal:
        search.add(Trial(setup.default, "refused", reason=setup.default_refusal))
    else:
        search.check(setup.default)


def stop_if_hopeless(trials: Sequence[Trial]) -> None:
    """Where no launch at all works, the arguments are at fault, and each further try is dear."""
    if len(trials) >= _HOPELESS and all(trial.broke_out for trial in trials):
        raise CheckError(advice.reference_crashes(trials[-1].candidate, trials[-1].reason))


def breaks_at_other_sizes(trials: Collection[Trial]) -> bool:
    """No size of a kernel that went wrong is given to a program, and each crash costs seconds."""
    right = sum(trial.right and not trial.candidate.is_default for trial in trials)
    wrong = [trial for trial in trials if trial.harmful]
    crashes = sum(trial.broke_out for trial in wrong)
    return crashes >= _MOST_CRASHES or (len(wrong) >= _MOST_WRONG and right <= 1)


def _warm_up(measurer: Measurer, candidate: Candidate, launch_us: float) -> None:
    """Launch until the times stop falling: clocks rise and caches fill."""
    rounds = int(min(_WARM_UP_STEP_ROUNDS, _WARM_UP_STEP_US / launch_us))
    deadline, previous_us = measurer.clock_s() + _WARM_UP_S, 2 * launch_us
    while rounds and measurer.clock_s() < deadline:
        timed = measurer.time([candidate], rounds)
        if not timed or median(timed[candidate]) > _SETTLED * previous_us:
            return
        previous_us = median(timed[candidate])
