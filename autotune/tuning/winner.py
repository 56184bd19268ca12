"""Picking the contenders, and holding finals until all in them are sound."""

import math
from collections.abc import Collection

import numpy as np

from autotune.candidate import Candidate
from autotune.checks import advice
from autotune.errors import CheckError
from autotune.measure import finals
from autotune.measure.finals import Standings
from autotune.measure.measurer import Measurer
from autotune.search.constants import CONTENDERS, SAMPLING
from autotune.search.prior import describe
from autotune.search.study import Search
from autotune.tuning.outcome import eligible
from autotune.tuning.setup import Setup


def choose_winner(
    setup: Setup,
    measurer: Measurer,
    search: Search,
    unproven: Collection[Candidate],
    search_s: float,
) -> Standings:
    least_s = CONTENDERS.plain_allowance_s if setup.is_plain else CONTENDERS.least_allowance_s
    allowance_s = max(least_s, CONTENDERS.share_of_search * search_s)
    while not (standings := _hold_finals(setup, measurer, search, unproven, allowance_s)):
        pass
    return standings


def _hold_finals(
    setup: Setup,
    measurer: Measurer,
    search: Search,
    unproven: Collection[Candidate],
    allowance_s: float,
) -> Standings | None:
    """None if a finalist turned out bad, so that the finals must be held again."""

    def is_right(candidate: Candidate | None) -> bool:
        return candidate in search.trials and search.trials[candidate].right

    contenders = _contenders(setup, search, unproven)
    default = setup.default if is_right(setup.default) else None
    unchecked = [c for c in (*contenders, default) if c and not measurer.has_checked(c)]
    if not all(search.check(candidate).right for candidate in unchecked):
        return None
    standings = finals.decide(
        measurer,
        contenders,
        default,
        incumbents=setup.incumbents,
        splits=[c for c in contenders if search.trials[c].is_split],
        driver_choice=setup.driver_choice,
        default_may_win=_default_may_win(setup, search, unproven),
        allowance_s=allowance_s,
    )
    failures = len(measurer.failures)
    if standings and search.check(standings.winner).right:
        measurer.release()
    search.sync()
    sound = standings and all(map(is_right, standings.samples_us))
    return standings if sound and failures == len(measurer.failures) else None


def _default_may_win(setup: Setup, search: Search, unproven: Collection[Candidate]) -> bool:
    default = search.trials.get(setup.default) if setup.default else None
    if not default or setup.follows_size or setup.limits_sizes:
        return False
    if default.candidate in unproven or (setup.same_bits and default.other_bits):
        return False
    went_wrong = any(trial.harmful for trial in search.trials.values())
    return not went_wrong and setup.accepts(default.candidate)


def _contenders(setup: Setup, search: Search, unproven: Collection[Candidate]) -> list[Candidate]:
    """Those that may be the fastest, in the fixed order that breaks ties."""
    space, noise, margins = setup.space, search.noise, CONTENDERS
    right = eligible(setup, search.trials.values())
    # Only the user's own size may exceed the kernel's limit, and it wins only for want of others.
    own = [trial for trial in right if trial.candidate == setup.named and trial.beyond_limit]
    right = [trial for trial in right if space.index(trial.candidate) is not None]
    right = [trial for trial in right if not (setup.same_bits and trial.other_bits)]
    proven = [trial for trial in right if trial.candidate not in unproven]
    # A run reports what it saw, even where lookups will not follow it.
    usable = [trial for trial in proven if setup.accepts(trial.candidate)] or proven or own or right
    times = {trial.candidate: trial.median_us for trial in usable}
    if not times:
        search.discard()
        raise CheckError(advice.nothing_right([t for t in search.trials.values() if not t.right]))
    best_us = min(times.values())
    is_exact = best_us > SAMPLING.slow_launch_us and not setup.hardware.cpu
    ranked = sorted(times, key=times.__getitem__)[
        : margins.most_if_slow if is_exact else margins.most
    ]
    near = [c for c in ranked if times[c] <= best_us * (margins.ratio + margins.noises * noise)]
    # A rough sample must not put out what the user launches today, unless it is dear to time.
    doubted_us = best_us * (margins.incumbent_ratio + margins.incumbent_noises * noise)
    doubted_us += min(margins.cheap_launches * best_us, margins.cheap_us) + margins.jitter_us
    singles = sorted((t.candidate for t in usable if not t.is_split), key=times.__getitem__)
    near += [c for c in (*setup.incumbents, *singles[:1]) if times.get(c, math.inf) < doubted_us]
    sizes = np.array([candidate.local_size for candidate in near])
    prior = describe(sizes, setup.global_size, setup.hardware)[1].tolist()
    order = {
        candidate: (candidate != setup.driver_choice, expected, space.index(candidate) or 0)
        for candidate, expected in zip(near, prior, strict=True)
    }
    return sorted(order, key=order.__getitem__)
