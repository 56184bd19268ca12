"""Why sizes are legal or not: what `autotune space` shows, and what a run says of its space."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from autotune.candidate import Candidate
from autotune.errors import ProblemError
from autotune.opencl.devices import DeviceChoice
from autotune.problem import Problem
from autotune.sizes import Size, format_size
from autotune.space.space import list_space
from autotune.tuning.listing import Listing
from autotune.worker.session import open_session

_LEAST_USEFUL_ITEMS = 8


def explain(
    problems: Sequence[Problem], device: DeviceChoice, beyond_kernel_limit: bool, size: Size | None
) -> Iterator[tuple[Listing, dict[str, Any]]]:
    """Each problem's listing, and its facts as JSON values. `size` is one to pass judgement on."""
    if size:  # of several problems, those that it can apply to
        problems = [p for p in problems if len(p.global_size) == len(size)] or problems
    for problem in problems:
        with open_session(problem, device) as session:
            listing = Listing(session, beyond_kernel_limit)
            facts = _facts(listing)
            if size:
                reasons = _objections(listing, size)
                facts["check"] = {"local_size": size, "legal": not reasons, "reasons": reasons}
        yield listing, facts


def padding_advice(listing: Listing) -> str:
    """Why the legal sizes are slow, where the global size has no good divisors."""
    problem, limits = listing.problem, listing.build.limits
    largest = int(listing.space.sizes.prod(axis=1).max(initial=0))
    useful = max(limits.multiple, _LEAST_USEFUL_ITEMS)
    enough = min(useful, limits.group, math.prod(problem.global_size))
    if largest >= enough or any(problem.pad) or limits.required or problem.local_sizes:
        return ""
    padded = list_space(limits, problem.global_size, free=(True,) * 3)
    remedy = (
        "If the kernel checks its bounds, padding (--pad, pad=True) would allow "
        f"{len(padded):,} sizes of up to {limits.group}."
    )
    if listing.group_use.splittable and not problem.follows_size:
        remedy = f"A split launch (--split, split=True) needs no bounds check. {remedy}"
    return (
        f"The global size has no good divisor: groups have at most {largest} work-item(s), "
        f"which leaves most of the device's SIMD lanes idle. {remedy}"
    )


def require_candidates(listing: Listing) -> None:
    if not len(listing.space):
        last = [rule for rule, count in listing.space.removed.items() if count][-1]
        required = listing.limits.required
        raise ProblemError(
            f"No local size is legal for {format_size(listing.problem.global_size)}: "
            f"the last ones fell to the rule '{last}'"
            f"{f' ({format_size(required)})' if required else ''}. "
            "See `autotune space` with --check SIZE for the reasons."
        )


def _facts(listing: Listing) -> dict[str, Any]:
    session, space, limits = listing.session, listing.space, listing.build.limits
    return {
        "kernel": session.code.name,
        "device": session.device.name,
        "global_size": session.problem.global_size,
        "axis_limits": limits.axes,
        "device_group_limit": limits.device_group,
        "kernel_group_limit": limits.kernel_group,
        "required_size": limits.required,
        "preferred_multiple": limits.multiple,
        "driver_default": listing.driver_choice,
        "group_aware": listing.group_use.group_aware,
        "splittable": listing.group_use.splittable,
        "kind_reason": listing.group_use.reason,
        "considered": space.considered,
        "removed": space.removed,
        "parameters": space.parameters,
        "count": len(space),
        "legal": space.sizes[np.unique(space.rows_at())].tolist(),
    }


def _objections(listing: Listing, size: Size) -> list[str]:
    """Why this size is not legal; with parameters, for their first values."""
    problem, session, limits = listing.problem, listing.session, listing.limits
    candidate = Candidate(problem.local_size(size, "local size"), listing.first.parameters)
    found = limits.objections(size, size)
    if not found and not problem.allows(candidate):
        found.append("the problem's `where` leaves it out")
    if problem.local_sizes is not None and size not in problem.local_sizes:
        found.append("it is not among the problem's `local_sizes`")
    if found:  # the problem's own functions may not cope with such a size
        found += limits.objections(size, size if problem.grid else problem.covered_by(candidate))
    elif listing.space.index(candidate) is None:
        whole = problem.launch_size(candidate)
        found += limits.objections(size, whole, listing.local_bytes(candidate))
    elif problem.has_several_builds:
        own = session.build(session.key(candidate)).limits
        found += own.objections(size, size, listing.local_bytes(candidate))
    return list(dict.fromkeys(found))
