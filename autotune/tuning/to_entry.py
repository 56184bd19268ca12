"""What a tuning run found, as a cache entry."""

import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import median

from autotune.cache.behaviour import comparison_of
from autotune.cache.entry import (
    Entry,
    Seen,
    Variant,
    arguments_digest,
    format_sizes,
    now,
    traits_of,
)
from autotune.candidate import Candidate, Trial
from autotune.measure.launcher import Launcher
from autotune.opencl.arguments import Argument, Local
from autotune.sizes import Size, format_size
from autotune.tuning.listing import Listing
from autotune.tuning.outcome import Outcome, eligible, is_group_aware
from autotune.tuning.setup import Setup


def entry_for(listing: Listing) -> Entry:
    """What is known without any arguments: the kernel and the device."""
    session, problem, limits = listing.session, listing.problem, listing.build.limits
    use, device = listing.group_use, session.device
    return Entry(
        kernel=session.code.name,
        code=session.code.digest,
        macros=dict(session.code.macros),
        driver=device.driver,
        traits=traits_of(device),
        global_size=problem.global_size,
        arguments="",
        free_integers=True,
        comparison="",
        variants=[Variant({})],
        chosen="",
        as_fast="",
        other_bits="",
        disputed="",
        went_wrong=False,
        restricted=problem.limits_sizes,
        default_wins=False,
        default_us=0.0,
        pad=[False] * len(problem.global_size),
        kind=use.kind,
        grid=bool(problem.grid),
        follows_size=problem.follows_size,
        required=bool(limits.required),
        kernel_limit=limits.kernel_group,
        multiple=limits.multiple,
        local_bytes=device.local_bytes,
        complete=False,
        tuned_at="",
    )


def blank_entry(listing: Listing, launcher: Launcher) -> Entry:
    """What is known before the run: the kernel, the device and the inputs."""
    problem = listing.problem
    example = launcher.invocation(launcher.example)
    scalars = [_scalar(arg, problem.follows_size) for arg in example.args]
    integers = {
        int.from_bytes(arg, sys.byteorder)
        for arg, info in zip(example.args, example.info.signature, strict=True)
        if isinstance(arg, bytes) and not info.type.startswith(("float", "double", "half"))
    }
    return replace(
        entry_for(listing),
        arguments=arguments_digest(problem.global_size, problem.global_offset, scalars),
        free_integers=not integers <= {*problem.global_size, math.prod(problem.global_size)},
        comparison=comparison_of(problem),
        variants=[Variant(problem.macros_for(launcher.example))],
    )


def disputed_entry(blank: Entry, sizes: Sequence[Size]) -> Entry:
    return replace(
        blank,
        disputed=format_sizes(set(sizes)),
        went_wrong=True,
        restricted=True,
        kind="group-aware",
        tuned_at=now(),
    )


def finished_entry(blank: Entry, listing: Listing, setup: Setup, outcome: Outcome) -> Entry:
    trials = outcome.trials.values()
    group_aware = is_group_aware(setup, trials)
    right = eligible(setup, trials, outcome.unproven)
    padding_works = any(trial.padded for trial in right)
    # Where no padded size can be used, the padding is at fault rather than the sizes.
    wrong = [t for t in trials if t.harmful and (not t.padded or (group_aware and padding_works))]
    restricted = blank.restricted or (group_aware and any(trial.harmful for trial in trials))
    kernel_limit = min((trial.kernel_limit for trial in right), default=blank.kernel_limit)
    if right and any(t.status == "refused" and not t.candidate.is_default for t in trials):
        kernel_limit = min(kernel_limit, max(math.prod(t.candidate.local_size) for t in right))
    default_us = 0 if setup.default in outcome.unproven else outcome.default_us or 0
    return replace(
        blank,
        variants=_variants(listing, outcome, right, wrong) or blank.variants,
        as_fast=_names(_as_fast(outcome)),
        other_bits=_names(trial.candidate for trial in trials if trial.other_bits),
        went_wrong=bool(wrong),
        restricted=restricted,
        default_wins=bool(default_us) and not restricted and _default_wins(listing, outcome, right),
        default_us=float(round(default_us, 2)),
        pad=_padded_axes(setup, outcome, right),
        kind="group-aware" if group_aware else blank.kind,
        kernel_limit=kernel_limit,
        complete=outcome.complete and bool(right),
        tuned_at=now(),
    )


def _as_fast(outcome: Outcome) -> list[Candidate]:
    standings = outcome.standings
    defaults = [c for c in standings.samples_us if c.is_default and not standings.gain]
    return [*standings.tied, *defaults]


def _names(candidates: Iterable[Candidate]) -> str:
    return " ".join(dict.fromkeys(format_size(candidate.local_size) for candidate in candidates))


def _scalar(arg: Argument, follows_size: bool) -> bytes | int | None:
    if isinstance(arg, Local) and not follows_size:
        return arg.size
    return arg if isinstance(arg, bytes) else None


def _variants(
    listing: Listing, outcome: Outcome, right: Sequence[Trial], wrong: Sequence[Trial]
) -> list[Variant]:
    problem, standings, times = listing.problem, outcome.standings, _level_times(outcome)
    found: dict[str, tuple[dict[str, str], list[Seen], set[Size]]] = {}

    def variant_of(candidate: Candidate) -> tuple[dict[str, str], list[Seen], set[Size]]:
        macros = problem.macros_for(candidate)
        return found.setdefault(str(macros), (macros, [], set()))

    def rank(trial: Trial) -> tuple[object, ...]:
        own, winner = trial.candidate, standings.winner
        return (
            own != winner,
            own.parameters != winner.parameters,
            own not in standings.tied,
            times[own],
        )

    for trial in sorted(right, key=rank):
        launch_size = None if trial.launch_size == problem.global_size else trial.launch_size
        seen = Seen(trial.candidate.local_size, times[trial.candidate], launch_size)
        variant_of(trial.candidate)[1].append(seen)
    for trial in wrong:
        if (
            size := listing.driver_choice
            if trial.candidate.is_default
            else trial.candidate.local_size
        ):
            variant_of(trial.candidate._replace(local_size=size))[2].add(size)
    return [
        Variant(
            macros, " ".join(str(s) for s in seen if s.local_size not in bad), format_sizes(bad)
        )
        for macros, seen, bad in found.values()
    ]


def _level_times(outcome: Outcome) -> dict[Candidate, float]:
    """Search samples on the scale of the final ones, which are queued in longer runs."""
    fresh = outcome.standings.samples_us
    drift = median(outcome.trials[c].median_us / outcome.searched[c].median_us for c in fresh)
    return {
        c: t.median_us * (1 if c in fresh else drift) for c, t in outcome.trials.items() if t.right
    }


def _padded_axes(setup: Setup, outcome: Outcome, right: Sequence[Trial]) -> list[bool]:
    """After an overrun, only the user's word for a padded size lets other global sizes pad."""
    padded = [trial for trial in right if trial.padded]
    overran = any(trial.padded and trial.broke_out for trial in outcome.trials.values())
    if overran and not any(trial.candidate == setup.named for trial in padded):
        padded = []
    return [
        any(trial.launch_size[axis] != whole for trial in padded)
        for axis, whole in enumerate(setup.global_size)
    ]


def _default_wins(listing: Listing, outcome: Outcome, right: Sequence[Trial]) -> bool:
    """Against a padded or split winner, the default competes with the sizes that divide."""
    winner, problem = outcome.standings.winner, listing.problem
    if not (outcome.trials[winner].padded or outcome.trials[winner].is_split):
        return winner.is_default
    rivals = [trial for trial in right if not (trial.padded or trial.is_split)]
    if problem.follows_size or problem.parameters or not outcome.default_us:
        return False
    if any(trial.candidate.local_size == listing.driver_choice for trial in rivals):
        return False
    return all(outcome.default_us < min(trial.samples_us) for trial in rivals)
