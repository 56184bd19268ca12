"""What makes two runs the same run, so that one may go on from the other's trials."""

import contextlib
from collections.abc import Callable, Iterator

from autotune.cache import store
from autotune.cache.behaviour import behaviour_of, plain_form
from autotune.kernel.code import digest_of
from autotune.measure.launcher import Launcher
from autotune.opencl.arguments import Data
from autotune.search.journal import FileJournal, Journal
from autotune.tuning.listing import Listing
from autotune.tuning.settings import Settings

_TRIAL_FORMAT = 4  # trials that were kept in another form belong to another run


@contextlib.contextmanager
def open_journal(listing: Listing, launcher: Launcher, settings: Settings) -> Iterator[Journal]:
    digest = _run_digest(listing, launcher, settings)
    if not settings.storage:
        path = store.journals_dir() / f"{digest}.jsonl"
        with contextlib.closing(FileJournal(path)) as journal:
            yield journal
        return
    from autotune.search.shared import SharedJournal, connect  # loads SQLAlchemy

    with connect(settings.storage) as storage:
        yield SharedJournal(storage, f"{listing.session.code.name}-{digest}")


def _run_digest(listing: Listing, launcher: Launcher, settings: Settings) -> str:
    """Arrays count by the fingerprint that the device takes of them anyway."""
    session, problem, space = listing.session, listing.problem, listing.space
    device, reference, example = (
        session.device,
        launcher.reference,
        launcher.invocation(launcher.example),
    )

    def content(value: object, slot_of: Callable[[Data], int]) -> object:
        if not isinstance(value, Data):
            return value
        return session.fingerprints[slot_of(value)], value.array.dtype, value.image

    functions = [problem.observe, problem.grid, problem.defines]
    functions += [problem.args] if callable(problem.args) else filter(callable, problem.args)
    return digest_of(
        _TRIAL_FORMAT,
        (device.name, device.platform, device.driver, device.compute_units, device.board),
        session.code.identity,
        (problem.global_size, problem.global_offset, problem.pad, problem.rtol, problem.atol),
        (dict(space.parameters), plain_form(space.sizes), plain_form(space.keys)),
        (
            example.build,
            example.global_size,
            [content(arg, session.working) for arg in example.args],
        ),
        {index: content(data, session.original) for index, data in reference.arrays.items()},
        plain_form(reference.observed.value) if reference.observed else problem.reference_size,
        [behaviour_of(function) for function in functions],
        (settings.cold, settings.timeout, settings.beyond_kernel_limit, settings.for_program),
    )
