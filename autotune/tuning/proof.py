"""Further checks, which a size must pass before it may win or be stored."""

from collections.abc import Sequence

from autotune.candidate import Candidate, Trial, format_macros
from autotune.measure.measurer import Measurer
from autotune.search.study import Search
from autotune.tuning.outcome import eligible, is_group_aware, padding_of
from autotune.tuning.settings import Settings
from autotune.tuning.setup import Setup

_LEADERS = 8  # the fastest candidates, which are built for this if another run timed them
_MOST_VARIANTS = 24  # unless the search was exhaustive


def prove_sizes(
    setup: Setup, measurer: Measurer, search: Search, settings: Settings
) -> frozenset[Candidate]:
    """Returns those that were right on the user's data, and yet are not to be relied on."""
    unproven = _prove_padding(setup, measurer, search)
    # Like a size, a macro may leave out work that this data does not show.
    if not (is_group_aware(setup, search.trials.values()) or setup.space.parameters):
        return frozenset(unproven)
    right = sorted(eligible(setup, search.trials.values(), unproven), key=lambda t: t.median_us)
    ranked = [trial.candidate for trial in right]
    worth = _worth_proving(ranked, measurer)
    chosen = (
        worth if settings.exhaustive else _thinned(worth, [*setup.starters[:1], *settings.also])
    )
    proven = _prove(chosen, setup, measurer, search)
    # Variants that leave out work are fast, and may have crowded out all the right ones.
    if len(chosen) < len(worth) and not proven.issuperset(chosen):
        proven = _prove([c for c in worth if search.trials[c].right], setup, measurer, search)
    default = [setup.default] if setup.default and ranked else []
    doubted = (c for c in (*ranked, *default) if c not in proven and search.trials[c].right)
    return frozenset(unproven.union(doubted))


def _prove(
    candidates: Sequence[Candidate], setup: Setup, measurer: Measurer, search: Search
) -> set[Candidate]:
    """Those that pass on varied data. The default launch is tried with them."""
    if not candidates:
        return set()
    if setup.default and search.trials[setup.default].right:
        candidates = [*candidates, setup.default]
    recheck = measurer.check_varied(candidates)
    for failure in recheck.failures:
        search.overturn(failure)
    return set(candidates) - recheck.unproven - {trial.candidate for trial in recheck.failures}


def _worth_proving(ranked: Sequence[Candidate], measurer: Measurer) -> list[Candidate]:
    """All sizes of the leading variants, and the best size of each other one that is built."""
    leading = set(map(_variant, ranked[:_LEADERS]))
    best = {_variant(candidate): candidate for candidate in reversed(ranked)}
    rest = [c for c in ranked[_LEADERS:] if _variant(c) in leading or c == best[_variant(c)]]
    return [*ranked[:_LEADERS], *filter(measurer.is_built, rest)]


def _thinned(ranked: Sequence[Candidate], named: Sequence[Candidate]) -> list[Candidate]:
    """Those of the fastest variants, and of the variants that the user named."""
    fastest = list(dict.fromkeys(map(_variant, ranked)))[:_MOST_VARIANTS]
    kept = {*fastest, *map(_variant, named)}
    return [candidate for candidate in ranked if _variant(candidate) in kept]


def _variant(candidate: Candidate) -> str:
    return format_macros(candidate.parameters)


def _prove_padding(setup: Setup, measurer: Measurer, search: Search) -> set[Candidate]:
    """One launch that reads past a buffer shows that the kernel does not check its bounds."""
    padded = [trial for trial in eligible(setup, search.trials.values()) if trial.padded]
    if not padded:
        return set()
    tests: list[Trial] = [min(padded, key=lambda trial: trial.median_us)]
    for axis in range(len(setup.global_size)):
        tests.append(max(padded, key=lambda trial: padding_of(setup, trial)[axis]))
    for candidate in dict.fromkeys(trial.candidate for trial in tests):
        if candidate != setup.named and (failure := measurer.check_padding(candidate)):
            search.overturn(failure)
            return {trial.candidate for trial in padded if trial.candidate != setup.named}
    return set()
