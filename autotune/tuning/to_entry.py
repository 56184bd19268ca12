"""What a tuning run found, as a cache entry."""

import math
from datetime import UTC, datetime
from statistics import median

from autotune.cache.entry import PRODUCT, Entry, Seen, Variant
from autotune.candidate import Candidate, Trial
from autotune.kernel.groups import uses_groups
from autotune.sizes import format_size
from autotune.tuning.listing import Listing
from autotune.tuning.outcome import Outcome, eligible, is_restricted, overran_padded
from autotune.tuning.setup import Setup


def make_entry(listing: Listing, setup: Setup, outcome: Outcome) -> Entry:
    session, problem, limits = listing.session, listing.problem, listing.build.limits
    restricted = is_restricted(setup, outcome.trials.values())
    levels = _level_times(outcome)
    standings = outcome.standings

    def rank(trial: Trial) -> tuple[object, ...]:
        own = trial.candidate
        elsewhere = own.parameters != standings.winner.parameters
        return own != standings.winner, elsewhere, own not in standings.tied, levels[own]

    right = sorted(eligible(outcome.trials.values()), key=rank)
    groups: dict[str, tuple[dict[str, str], list[str], list[str]]] = {}

    def group(trial: Trial) -> tuple[dict[str, str], list[str], list[str]]:
        macros = problem.macros_for(trial.candidate)
        return groups.setdefault(str(macros), (macros, [], []))

    for trial in right:
        launch = None if trial.launch_size == problem.global_size else trial.launch_size
        group(trial)[1].append(
            str(Seen(trial.candidate.local_size, levels[trial.candidate], launch))
        )
    for trial in outcome.trials.values():
        # Overrunning when padded is the fault of the padding, not of the size.
        if trial.harmful and trial.candidate.local_size and not overran_padded(trial):
            group(trial)[2].append(format_size(trial.candidate.local_size))
    padded = [t for t in right if t.padded]
    largest = max(math.prod(trial.candidate.local_size) for trial in right)
    refused = any(t.status == "refused" and t.candidate.local_size for t in outcome.trials.values())
    kernel_limit = min(trial.kernel_limit for trial in right)
    return Entry(
        kernel=session.code.name,
        code=session.code.digest,
        macros=dict(session.code.macros),
        driver=session.device.driver,
        global_size=problem.global_size,
        variants=[Variant(m, " ".join(ok), " ".join(bad)) for m, ok, bad in groups.values()],
        default_wins=_default_wins(listing, outcome, right) and not restricted,
        default_us=float(round(outcome.default_us or 0, 2)),
        restricted=restricted,
        pad=[axis and bool(padded) for axis in problem.pad],
        grid=bool(problem.grid),
        follows_size=problem.follows_size,
        uses_groups=uses_groups(session.code),
        tied=_tied_macros(listing, outcome),
        required=bool(limits.required),
        kernel_limit=min(kernel_limit, largest) if refused else kernel_limit,
        multiple=limits.multiple,
        local_bytes=session.device.local_bytes,
        complete=outcome.complete,
        tuned_at=datetime.now(UTC).isoformat(timespec="milliseconds"),
    )


def _level_times(outcome: Outcome) -> dict[Candidate, float]:
    """Search samples on the scale of the final ones, which are queued in longer runs."""
    fresh = outcome.standings.samples_us
    drift = median(outcome.trials[c].median_us / outcome.searched[c].median_us for c in fresh)
    return {
        c: t.median_us * (1 if c in fresh else drift) for c, t in outcome.trials.items() if t.right
    }


def _default_wins(listing: Listing, outcome: Outcome, right: list[Trial]) -> bool:
    """Against a padded winner, the default competes with the sizes that divide."""
    winner = outcome.standings.winner
    if not outcome.trials[winner].padded:
        return winner.is_default
    rivals = [t for t in right if not t.padded]
    if listing.problem.follows_size or listing.problem.parameters or not outcome.default_us:
        return False
    if any(trial.candidate.local_size == listing.driver_choice for trial in rivals):
        return False
    return all(outcome.default_us < min(trial.samples_us) for trial in rivals)


def _tied_macros(listing: Listing, outcome: Outcome) -> dict[str, int]:
    """The macros that change with the local size, and which side each one equals."""
    problem, space = listing.problem, listing.space
    if not problem.defines:
        return {}
    sample = [space[index] for index in range(0, len(space), len(space) // 200 + 1)]
    sample += [candidate for candidate in outcome.trials if candidate.local_size]
    macros = [problem.macros_for(candidate) for candidate in sample]
    sides = [(*(*c.local_size, None, None)[:3], math.prod(c.local_size)) for c in sample]
    variants = [str(candidate.parameters) for candidate in sample]
    tied = {}
    for name in macros[0].keys() - problem.parameters.keys():
        values = [defined.get(name) for defined in macros]
        equal = [a for a in range(PRODUCT + 1) if values == [str(side[a]) for side in sides]]
        if equal or len(set(zip(variants, values, strict=True))) > len(set(variants)):
            tied[name] = equal[0] if equal else -1
    return tied
