"""Further checks, which a size must pass before it may win or be stored."""

from collections.abc import Sequence
from typing import NamedTuple

from autotune.candidate import Candidate, Trial, format_macros
from autotune.measure.measurer import Measurer
from autotune.search.study import Search
from autotune.tuning.outcome import eligible, is_group_aware, padding_of
from autotune.tuning.setup import Setup

_LEADERS = 8  # the fastest candidates, which are built for this if another run timed them


class Proof(NamedTuple):
    unproven: frozenset[Candidate]  # right on the user's data, and yet not to be relied on
    # A blind kernel's slower variants. They may not win, but their sizes suit whoever builds them.
    untested: frozenset[Candidate] = frozenset()


def prove_sizes(setup: Setup, measurer: Measurer, search: Search) -> Proof:
    unproven = _prove_padding(setup, measurer, search)
    is_blind = not is_group_aware(setup, search.trials.values())
    # Like a size, a macro may leave out work that this data does not show.
    if is_blind and not setup.space.parameters:
        return Proof(unproven)
    right = sorted(eligible(setup, search.trials.values(), unproven), key=lambda t: t.median_us)
    if not (ranked := [trial.candidate for trial in right]):
        return Proof(unproven)
    default = [setup.default] if setup.default and search.trials[setup.default].right else []
    leaders = [*ranked[:_LEADERS], *default]
    if is_blind and measurer.check_varied(leaders).is_clean:
        tested = set(map(_variant, leaders))
        return Proof(unproven, frozenset(c for c in ranked if _variant(c) not in tested))
    chosen = _worth_proving(ranked, measurer)
    recheck = measurer.check_varied([*chosen, *default])
    for failure in recheck.failures:
        search.overturn(failure)
    return Proof(unproven | recheck.unproven | set(ranked).difference(chosen))


def _variant(candidate: Candidate) -> str:
    return format_macros(candidate.parameters)


def _worth_proving(ranked: Sequence[Candidate], measurer: Measurer) -> list[Candidate]:
    """All sizes of the leading variants, and the best size of each other one that is built."""
    leading = set(map(_variant, ranked[:_LEADERS]))
    best = {_variant(candidate): candidate for candidate in reversed(ranked)}
    rest = [c for c in ranked[_LEADERS:] if _variant(c) in leading or c == best[_variant(c)]]
    return [*ranked[:_LEADERS], *filter(measurer.is_built, rest)]


def _prove_padding(setup: Setup, measurer: Measurer, search: Search) -> frozenset[Candidate]:
    """One launch that reads past a buffer shows that the kernel does not check its bounds."""
    padded = [trial for trial in eligible(setup, search.trials.values()) if trial.padded]
    if not padded:
        return frozenset()
    tests: list[Trial] = [min(padded, key=lambda trial: trial.median_us)]
    for axis in range(len(setup.global_size)):
        tests.append(max(padded, key=lambda trial: padding_of(setup, trial)[axis]))
    for candidate in dict.fromkeys(trial.candidate for trial in tests):
        if candidate != setup.named and (failure := measurer.check_padding(candidate)):
            search.overturn(failure)
            return frozenset(trial.candidate for trial in padded) - {setup.named}
    return frozenset()
