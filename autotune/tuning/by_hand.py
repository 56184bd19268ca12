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
    if problem.has_several_builds or problem.grid:
        raise ProblemError(
            "A size set by hand has no macros or grid. Name a .cl file, with any -D."
        )
    with open_session(problem, device) as session:
        listing = Listing(session)
        objections = listing.limits.objections(size, problem.global_size)
        if EarlierRuns(listing).saw_wrong(size):
            objections.append("a run saw it go wrong (see `autotune cache list --json`)")
        if objections:
            raise ProblemError(
                f"{format_size(size)} cannot be used: {'; '.join(objections)}. "
                "Choose a size that `autotune space` allows."
            )
        entry = replace(entry_for(listing), chosen=format_size(size), complete=True, tuned_at=now())
    store.add(store.DeviceCache(session.device.name, session.device.platform, [entry]))
    return entry.kernel, session.device
