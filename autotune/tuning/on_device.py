"""A run on a live device: set it up, run it, and store what it found."""

import contextlib

from autotune.cache import store
from autotune.cache.entry import Entry
from autotune.cache.migration import VERSION
from autotune.errors import Disagreement, ProblemError, StorageError
from autotune.measure.builders import Builders
from autotune.measure.launcher import Launcher
from autotune.measure.live import LiveMeasurer
from autotune.tuning.earlier import EarlierRuns
from autotune.tuning.explain import require_candidates
from autotune.tuning.listing import Listing
from autotune.tuning.prepare import prepare
from autotune.tuning.result import Result
from autotune.tuning.resume import open_journal
from autotune.tuning.run import run
from autotune.tuning.settings import Settings
from autotune.tuning.to_entry import blank_entry, disputed_entry, finished_entry
from autotune.tuning.to_result import make_result
from autotune.worker.session import Session


def run_on_device(session: Session, builders: Builders, settings: Settings) -> Result:
    listing = Listing(session, settings.beyond_kernel_limit)
    require_candidates(listing)
    session.check_timer()
    launcher = Launcher(
        session,
        listing.named or listing.first,
        listing.driver_choice,
        timeout_s=settings.timeout,
        cold=settings.cold,
        seed=settings.seed,
    )
    blank, earlier = blank_entry(listing, launcher), EarlierRuns(listing)
    setup = prepare(listing, earlier, blank.arguments, settings.for_program)
    excluded = [setup.default] if setup.default and setup.default not in setup.starters else []
    measurer = LiveMeasurer(
        launcher,
        builders,
        settings.beyond_kernel_limit,
        excluded,
        clear_outputs=settings.for_program,
        is_blind=not setup.group_aware,
    )
    device, result = session.device, None

    def keep(entry: Entry) -> None:
        if settings.keep:
            settings.keep(store.DeviceCache(device.name, device.platform, [entry]))

    try:
        with open_journal(listing, launcher, settings) as journal:
            outcome = run(setup, measurer, journal, settings)
            if session.code.reread() != session.code:
                raise ProblemError("A header changed during tuning. Tune again.")
            entry = finished_entry(blank, listing, setup, outcome)
            result = make_result(listing, outcome, settings.cold, earlier.advice(entry))
            try:
                keep(entry)
            finally:
                where = {"version": VERSION, "device": device.name, "platform": device.platform}
                published = where | {"entry": entry.to_json(), "rows": result.rows}
                journal.publish(published, outcome.complete)
            journal.discard()
    except StorageError as error:
        error.result = result
        raise
    except Disagreement as error:
        with contextlib.suppress(StorageError):  # the disagreement is the news
            keep(disputed_entry(blank, error.sizes))
        raise
    return result
