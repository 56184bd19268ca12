"""A run on a live device: set it up, run it, and store what it found."""

from autotune.cache import store
from autotune.errors import ProblemError, StorageError
from autotune.measure.builders import Builders
from autotune.measure.launcher import Launcher
from autotune.measure.live import LiveMeasurer
from autotune.tuning.listing import Listing
from autotune.tuning.prepare import prepare
from autotune.tuning.result import Result
from autotune.tuning.resume import open_journal
from autotune.tuning.run import run
from autotune.tuning.settings import Settings
from autotune.tuning.to_entry import make_entry
from autotune.tuning.to_result import make_result
from autotune.worker.session import Session


def run_on_device(session: Session, builders: Builders, settings: Settings) -> Result:
    listing = Listing(session, settings.beyond_kernel_limit)
    setup = prepare(listing)
    launcher = Launcher(
        session,
        setup.named or listing.first,
        listing.driver_choice,
        timeout_s=settings.timeout,
        cold=settings.cold,
        seed=settings.seed,
    )
    excluded = [setup.default] if setup.default and setup.default not in setup.starters else []
    measurer = LiveMeasurer(launcher, builders, settings.beyond_kernel_limit, excluded)
    device, result = session.device, None
    try:
        with open_journal(listing, launcher, settings) as journal:
            outcome = run(setup, measurer, journal, settings)
            if session.code.reread() != session.code:
                raise ProblemError("A header changed during tuning. Tune again.")
            result = make_result(listing, outcome, settings.cold)
            entry = make_entry(listing, setup, outcome)
            try:
                if settings.cache:
                    store.add(store.DeviceCache(device.name, device.platform, [entry]))
            finally:
                found = {"device": device.name, "platform": device.platform, "rows": result.rows}
                journal.publish(found | {"entry": entry.to_json()}, outcome.complete)
            journal.discard()
    except StorageError as error:
        error.result = result
        raise
    return result
