"""From a problem on a live device to the plain `Setup` that a run starts with."""

import itertools
from functools import partial

import numpy as np

from autotune.cache.behaviour import comparison_of
from autotune.candidate import Candidate
from autotune.search.prior import Hardware
from autotune.tuning.earlier import EarlierRuns
from autotune.tuning.listing import Listing
from autotune.tuning.setup import Setup

_STARTERS = 8


def prepare(listing: Listing, earlier: EarlierRuns, arguments: str, for_program: bool) -> Setup:
    """`arguments` is the digest of the problem's scalars."""
    problem, space, limits = listing.problem, listing.space, listing.build.limits
    device, variant = listing.session.device, listing.first.parameters
    default = None if limits.required else Candidate(None, variant)
    choice = Candidate(listing.driver_choice, variant) if listing.driver_choice else None
    group_aware = listing.group_use.group_aware or problem.follows_size or earlier.went_wrong

    is_legal = choice is not None and space.index(choice) is not None
    trusted = is_legal or not (problem.limits_sizes or problem.follows_size)
    # A size that the problem leaves out is still a baseline, where it can do no harm.
    harmless = trusted or not (group_aware or problem.parameters) or _is_wanted(listing, choice)

    starters = [listing.named] if listing.named else [default] if default and trusted else []
    if not listing.named:
        starters += [listing.first, *itertools.islice(listing.plain_candidates(), _STARTERS)]
        starters += _ever_smaller(listing)
    return Setup(
        space=space,
        global_size=problem.global_size,
        hardware=Hardware(
            device.type == "cpu", device.compute_units, limits.multiple, limits.group
        ),
        starters=list(dict.fromkeys(starters)),
        default=default,
        default_refusal="" if harmless else "the problem does not allow the driver's choice",
        driver_choice=choice,
        named=listing.named,
        hints=earlier.hints(),
        loose_ends=earlier.loose_ends(),
        accepts=partial(earlier.accepts, arguments),
        group_aware=group_aware,
        has_reference_values=problem.has_reference_values,
        limits_sizes=problem.limits_sizes,
        follows_size=problem.follows_size,
        pads=any(problem.pad),
        splits=problem.split,
        same_bits=for_program and not comparison_of(problem),
    )


def _is_wanted(listing: Listing, choice: Candidate | None) -> bool:
    """The driver's choice is not among the legal sizes, but not because the user left it out."""
    problem = listing.problem
    listed = problem.local_sizes is None or (choice and choice.local_size in problem.local_sizes)
    return choice is not None and bool(listed) and problem.allows(choice)


def _ever_smaller(listing: Listing) -> list[Candidate]:
    """For a kernel whose local memory is too small for ordinary sizes: one size an octave."""
    if not listing.group_use.local_memory:
        return []
    space = listing.space
    own = space.span(int(space.variants_at(space.index(listing.first) or 0)))
    sizes = space.sizes_at(own)
    order = np.lexsort((sizes.max(axis=1), -sizes.prod(axis=1)))  # the squarest of the largest
    octaves = np.ceil(np.log2(sizes.prod(axis=1)))[order]
    firsts = np.unique(octaves, return_index=True)[1][::-1]
    return [space[own.start + int(order[place])] for place in firsts]
