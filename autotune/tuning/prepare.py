"""From a problem on a live device to the plain `Setup` that a run starts with."""

import itertools

from autotune.candidate import Candidate
from autotune.search.prior import Hardware
from autotune.tuning.explain import require_candidates
from autotune.tuning.hints import hints
from autotune.tuning.listing import Listing
from autotune.tuning.setup import Setup

_STARTERS = 8


def prepare(listing: Listing) -> Setup:
    require_candidates(listing)
    session, problem, space = listing.session, listing.problem, listing.space
    device, limits, variant = session.device, listing.build.limits, listing.first.parameters
    default = None if limits.required else Candidate(None, variant)
    pick = Candidate(listing.driver_choice, variant) if listing.driver_choice else None
    named = Candidate(problem.reference_size, variant) if problem.reference_size else None

    pick_is_legal = pick is not None and space.index(pick) is not None
    allowed = pick_is_legal or not (problem.limits_sizes or problem.follows_size)
    # One that the problem leaves out is still the baseline, unless its functions may not cope.
    adapts = problem.follows_size or problem.parameters
    refused = adapts and not (problem.allows(pick) if pick else allowed)

    starters = [named] if named else [default] if default and allowed else []
    if not named:
        starters += [listing.first, *itertools.islice(listing.plain_candidates(), _STARTERS)]
    return Setup(
        space=space,
        global_size=problem.global_size,
        hardware=Hardware(
            device.type == "cpu", device.compute_units, limits.multiple, limits.group
        ),
        starters=list(dict.fromkeys(starters)),
        default=default,
        default_refusal="the problem does not allow the driver's choice" if refused else "",
        driver_choice=pick,
        named=named,
        hints=hints(session.code, device, problem.global_size, space),
        has_reference_values=problem.has_reference_values,
        limits_sizes=problem.limits_sizes,
        follows_size=problem.follows_size,
        pads=any(problem.pad),
    )
