"""Further checks, which a size must pass before it may win or be stored."""

from collections.abc import Sequence

from autotune.candidate import Candidate, Trial, format_macros
from autotune.measure.measurer import Measurer
from autotune.search.study import Search
from autotune.tuning.outcome import eligible, is_group_aware, padding_of
from autotune.tuning.setup import Setup

_LEADERS = 8  # the fastest candidates, which are built for this if another run timed them
_MOST_VARIANTS = 24  # unless the search was exhaustive


def prove_sizes(
    setup: Setup, measurer: Measurer, search: Search, exhaustive: bool
) -> frozenset[Candidate]:
    """Returns those that were right on the user's data, and yet are not to be relied on."""
    unproven = _prove_padding(setup, measurer, search)
    # Like a size, a macro may leave out work that this data does not show.
    if not (is_group_aware(setup, search.trials.values()) or setup.space.parameters):
        return frozenset(unproven)
    right = sorted(eligible(setup, search.trials.values(), unproven), key=lambda t: t.median_us)
    chosen = _worth_proving([trial.candidate for trial in right], setup, measurer, exhaustive)
    unproven |= {trial.candidate for trial in right} - set(chosen)
    if chosen and setup.default and search.trials[setup.default].right:
        chosen.append(setup.default)
    if chosen:
        recheck = measurer.check_varied(chosen)
        for failure in recheck.failures:
            search.overturn(failure)
        unproven |= recheck.unproven
    return frozenset(unproven)


def _worth_proving(
    ranked: Sequence[Candidate], setup: Setup, measurer: Measurer, exhaustive: bool
) -> list[Candidate]:
    """All sizes of the leading variants, and the best size of others that users may build."""

    def variant(candidate: Candidate) -> str:
        return format_macros(candidate.parameters)

    best: dict[str, Candidate] = {}  # the fastest variant first
    for candidate in ranked:
        best.setdefault(variant(candidate), candidate)
    wanted = list(best)[: None if exhaustive else _MOST_VARIANTS]
    wanted += map(variant, setup.starters[:1])
    others = {best.get(name) for name in wanted}
    leading = set(map(variant, ranked[:_LEADERS]))
    rest = [c for c in ranked[_LEADERS:] if variant(c) in leading or c in others]
    return [*ranked[:_LEADERS], *filter(measurer.is_built, rest)]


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
