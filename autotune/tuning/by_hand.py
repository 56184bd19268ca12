"""Storing a size that the user chose, without measuring it."""

from dataclasses import replace

from autotune.cache import store
from autotune.cache.entry import now
from autotune.errors import ProblemError
from autotune.opencl.devices import DeviceChoice, DeviceInfo
from autotune.problem import Problem
from autotune.sizes import Size, format_size
from autotune.tuning.earlier import EarlierRuns
from autotune.tuning.listing import Listing
from autotune.tuning.to_entry import entry_for
from autotune.worker.session import open_session


def set_size(problem: Problem, size: Size, device: DeviceChoice) -> tuple[str, DeviceInfo]:
    """Returns the kernel's name and the device. It is built for its limits, but not run."""
    size = problem.local_size(size, "local size")
    with open_session(problem, device) as session:
        listing = Listing(session)
        evidence = EarlierRuns(listing).evidence
        if problem.has_several_builds or problem.grid or evidence.needs_more_than_a_size:
            raise ProblemError(
                f"{session.code.name} is tuned with macros or a grid, which a size set by hand "
                "would lack. Tune it with --where to allow only your size."
            )
        objections = listing.limits.objections(size, problem.global_size)
        if evidence.is_wrong(size):
            objections.append("a run saw it go wrong (see `autotune cache list --json`)")
        if objections:
            raise ProblemError(
                f"{format_size(size)} cannot be used: {'; '.join(objections)}. "
                "Choose a size that `autotune space` allows."
            )
        entry = replace(entry_for(listing), chosen=format_size(size), complete=True, tuned_at=now())
    store.add(store.DeviceCache(session.device.name, session.device.platform, [entry]))
    return entry.kernel, session.device
