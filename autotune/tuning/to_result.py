"""What a tuning run found, as a result with its report rows."""

from collections.abc import Iterable
from dataclasses import replace

from autotune.cache.entry import source_id
from autotune.candidate import format_macros
from autotune.device_names import with_board
from autotune.report.table import UNKNOWN, Row
from autotune.sizes import format_size
from autotune.tuning.explain import padding_advice
from autotune.tuning.listing import Listing
from autotune.tuning.outcome import Outcome
from autotune.tuning.result import Result

_NOISE_ADVICE = (
    "The machine was too noisy to tell the finalists apart, so this run counts as unfinished. "
    "Tune again when it is idle."
)


def make_result(listing: Listing, outcome: Outcome, cold: bool, caution: str) -> Result:
    session, problem, standings = listing.session, listing.problem, outcome.standings
    winner, speedup = outcome.trials[standings.winner], standings.speedup
    candidate = winner.candidate
    gain = outcome.default_us / winner.median_us if outcome.default_us else None
    interval = (min(speedup.low, gain), max(speedup.high, gain)) if speedup and gain else None
    advice = [
        _timer_advice(session.timer_fault),
        _NOISE_ADVICE * standings.noisy,
        padding_advice(listing),
        _unproven_advice(outcome),
        caution,
    ]
    return Result(
        kernel=session.code.name,
        device=session.device,
        global_size=problem.global_size,
        local_size=candidate.local_size,
        launch_size=winner.launch_size,
        split=winner.is_split,
        parameters=dict(candidate.parameters),
        macros=problem.macros_for(candidate),
        time_us=winner.median_us,
        driver_choice=listing.driver_choice,
        default_us=outcome.default_us,
        speedup=gain,
        speedup_interval=interval,
        gain=standings.gain,
        tied=standings.tied,
        legal=len(listing.space),
        complete=outcome.complete,
        noisy=standings.noisy,
        advice="\n".join(filter(None, advice)),
        rejected=tuple(trial for trial in outcome.trials.values() if not trial.right),
        rows=tuple(_rows(listing, outcome, cold)),
        study=outcome.study,
    )


def _timer_advice(fault: str) -> str:
    return fault and f"Launches were timed by the host, which is less exact, as {fault}."


def _unproven_advice(outcome: Outcome) -> str:
    if outcome.standings.winner in outcome.unproven:
        return (
            "The data is flat and could not be varied, so it proves no size right, and none was "
            "stored. Tune on real data."
        )
    alike = [c for c in outcome.unproven if c.parameters == outcome.standings.winner.parameters]
    if count := sum(outcome.trials[c].right for c in alike if not c.is_default):
        return f"{count} sizes that were right on this data are left out, as it proves too little."
    return ""


def _rows(listing: Listing, outcome: Outcome, cold: bool) -> Iterable[Row]:
    session, problem, standings = listing.session, listing.problem, outcome.standings
    device, limits = session.device, listing.build.limits
    choice = listing.driver_choice
    unknown = "" if limits.required else UNKNOWN
    shared = {
        "device": with_board(device.name, device.board),
        "device_type": device.type,
        "driver": device.driver,
        "compute_units": device.compute_units,
        "kernel": session.code.name,
        "global_size": format_size(problem.global_size),
        "preferred_multiple": limits.multiple,
        "driver_choice": format_size(choice) if choice else unknown,
        "source": source_id(session.code.digest, session.code.macros),
        "axis_limits": format_size(device.axis_limits),
        "pad": "".join(a for a, p in zip("xyz", problem.pad, strict=False) if p or problem.grid),
        "bytes": problem.bytes_moved,
        "cold": "yes" if cold else "",
    }
    roles = dict.fromkeys((c for c in standings.samples_us if not c.is_default), "finalist")
    roles |= dict.fromkeys(standings.tied, "tied") | {standings.winner: "winner"}
    for candidate, trial in outcome.trials.items():
        kernel_limit = trial.kernel_limit or limits.kernel_group
        beyond = replace(trial, kernel_limit=kernel_limit).beyond_limit
        changed = trial.launch_size not in ((), problem.global_size)
        yield shared | {  # type: ignore[misc]
            "kernel_limit": kernel_limit,
            "local_size": format_size(candidate.local_size),
            "status": trial.status,
            "median_us": round(trial.median_us, 3) if trial.right else None,
            "samples_us": " ".join(str(round(sample, 3)) for sample in trial.samples_us),
            "parameters": format_macros(candidate.parameters),
            "role": roles.get(candidate, ""),
            "reason": trial.reason or "a split launch" * trial.is_split,
            "launch_size": format_size(trial.launch_size) if changed else "",
            "beyond_kernel_limit": "yes" if beyond else "",
        }
