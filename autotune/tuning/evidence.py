"""What a tuning run found, as a cache entry."""

import math
from datetime import UTC, datetime
from statistics import median

from autotune.cache.entry import PRODUCT, Build, Entry, Seen
from autotune.candidate import Candidate, Trial
from autotune.sizes import format_size
from autotune.tuning.outcome import Findings, eligible, is_padded, is_restricted, overran_padded

# Only through these can a kernel behave differently at another local size.
_GROUP_WORDS = r"local|group|barrier|##|\basm|__builtin"


def make_entry(found: Findings) -> Entry:
    problem, limits = found.problem, found.survey.build.limits
    restricted = is_restricted(problem, found.trials.values())
    levels = _level_times(found)
    verdict = found.verdict

    def rank(trial: Trial) -> tuple[object, ...]:
        own = trial.candidate
        elsewhere = own.parameters != verdict.winner.parameters
        return own != verdict.winner, elsewhere, own not in verdict.tied, levels[own]

    right = sorted(eligible(problem, found.trials.values()), key=rank)
    groups: dict[str, tuple[dict[str, str], list[str], list[str]]] = {}

    def group(trial: Trial) -> tuple[dict[str, str], list[str], list[str]]:
        macros = problem.macros_for(trial.candidate)
        return groups.setdefault(str(macros), (macros, [], []))

    for trial in right:
        launch = None if trial.launch_size == problem.global_size else trial.launch_size
        group(trial)[1].append(
            str(Seen(trial.candidate.local_size, levels[trial.candidate], launch))
        )
    for trial in found.trials.values():
        # Overrunning when padded is the fault of the padding, not of the size.
        if trial.harmful and trial.candidate.local_size and not overran_padded(problem, trial):
            group(trial)[2].append(format_size(trial.candidate.local_size))
    padded = [t for t in right if is_padded(problem, t.candidate)]
    largest = max(math.prod(trial.candidate.local_size) for trial in right)
    refused = any(t.status == "refused" and t.candidate.local_size for t in found.trials.values())
    kernel_limit = min(trial.kernel_limit for trial in right)
    return Entry(
        kernel=found.code.name,
        code=found.code.digest,
        macros=dict(found.code.macros),
        driver=found.device.driver,
        global_size=problem.global_size,
        builds=[Build(m, " ".join(ok), " ".join(bad)) for m, ok, bad in groups.values()],
        default_wins=_default_wins(found, right) and not restricted,
        default_us=float(round(found.default_us or 0, 2)),
        restricted=restricted,
        pad=[axis and bool(padded) for axis in problem.pad],
        grid=bool(problem.grid),
        follows_size=problem.follows_size,
        uses_groups=found.code.mentions(_GROUP_WORDS),
        tied=_tied_macros(found),
        required=bool(limits.required),
        kernel_limit=min(kernel_limit, largest) if refused else kernel_limit,
        multiple=limits.multiple,
        local_bytes=found.device.local_bytes,
        complete=found.complete,
        tuned_at=datetime.now(UTC).isoformat(timespec="milliseconds"),
    )


def _level_times(found: Findings) -> dict[Candidate, float]:
    """Search samples on the scale of the final ones, which are queued in longer runs."""
    fresh = found.verdict.samples_us
    drift = median(found.trials[c].median_us / found.searched[c].median_us for c in fresh)
    return {
        c: t.median_us * (1 if c in fresh else drift) for c, t in found.trials.items() if t.right
    }


def _default_wins(found: Findings, right: list[Trial]) -> bool:
    """Against a padded winner, the default competes with the sizes that divide."""
    winner = found.verdict.winner
    if not winner.local_size or not is_padded(found.problem, winner):
        return not winner.local_size
    rivals = [t for t in right if not is_padded(found.problem, t.candidate)]
    if found.problem.follows_size or found.problem.parameters or not found.default_us:
        return False
    if any(trial.candidate.local_size == found.survey.driver_choice for trial in rivals):
        return False
    return all(found.default_us < min(trial.samples_us) for trial in rivals)


def _tied_macros(found: Findings) -> dict[str, int]:
    """The macros that change with the local size, and which side each one equals."""
    problem, space = found.problem, found.survey.space
    if not problem.defines:
        return {}
    sample = [space[index] for index in range(0, len(space), len(space) // 200 + 1)]
    sample += [candidate for candidate in found.trials if candidate.local_size]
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
