"""The tuner's own costs: listing sizes, a trial's bookkeeping, a large space, a check."""

import argparse
import resource
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import autotune
from autotune.candidate import Trial
from autotune.checks.checker import Checker
from autotune.checks.reference import Reference
from autotune.measure.recorded import RecordedMeasurer
from autotune.search.journal import FileJournal, Journal
from autotune.search.prior import Hardware
from autotune.search.study import Search
from autotune.space.limits import Limits
from autotune.space.space import list_space
from autotune.targets.load import BUNDLED
from autotune.tuning.listing import Listing
from autotune.worker.session import open_session
from benchmarks.common import first_tried

CPU = Limits((8192,) * 3, 8192, 8192, 0)
GPU = Limits((1024, 1024, 64), 1024, 256, 0)
HARDWARE = Hardware(False, 132, 32, 256)


def timed(function):
    began = time.perf_counter()
    return function(), time.perf_counter() - began


def listing():
    for label, whole, free in [
        ("a huge prime", (2**61 - 1,), False),
        ("many divisors", (897612484786617600,) * 3, False),
        ("three padded axes", (1000,) * 3, True),
    ]:
        space, seconds = timed(
            lambda whole=whole, free=free: list_space(CPU, whole, free=(free,) * 3)
        )
        print(f"Listing, limit 8192, {label}: {len(space):,} sizes in {seconds * 1e3:.1f} ms")


def per_trial():
    whole = (1000,) * 3
    space = list_space(GPU, whole, free=(True,) * 3)
    noise = np.random.default_rng(0).lognormal(4, 0.3, len(space))
    trials = [Trial(space[index], "ok", (time_us,)) for index, time_us in enumerate(noise.tolist())]
    for count in (60, len(space)):
        with tempfile.TemporaryDirectory() as folder:
            run = partial(
                first_tried,
                count,
                space,
                RecordedMeasurer(trials),
                whole,
                HARDWARE,
                exhaustive=True,
            )
            seconds = timed(partial(run, FileJournal(Path(folder, "journal"))))[1]
        print(
            f"{count:,} trials among {len(space):,} sizes, journal included: {seconds / count * 1e3:.2f} ms each"
        )


def million():
    def set_up():
        parameters = {name: [1, 2, 4, 8, 16, 32, 64, 128] for name in "ABCD"}
        space = list_space(GPU, (7680, 4320), parameters=parameters)
        count, space = (
            len(space),
            space.narrowed("where", lambda c: c.parameters["A"] <= c.local_size[0]),
        )
        Search(
            space,
            RecordedMeasurer([]),
            (7680, 4320),
            HARDWARE,
            journal=Journal(),
            sampler=None,
            seed=0,
            on_trial=print,
        )
        return count

    count, seconds = timed(set_up)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"Setting up {count:,} candidates with a `where`: {seconds:.2f} s, {peak:.0f} MB in all")


def check(device):
    image = np.random.default_rng(0).random((5000, 8000), np.float32)
    args = [image, np.zeros_like(image), 8000, 5000]
    problem = autotune.Problem(autotune.Source(BUNDLED / "blur.cl"), (8000, 5000), args)
    with open_session(problem, device) as session:
        invocation = session.invocation(first := Listing(session).first)
        checker = Checker(Reference(session, invocation))
        checker.reference.adopt(first, checker.check(invocation, 60)[0])
        runs = [timed(lambda: checker.check(invocation, 60)[0]) for _ in range(9)]
    added_ms = statistics.median(seconds * 1e3 - output.time_us / 1e3 for output, seconds in runs)
    print(
        f"{session.device.name}: restoring and checking 160 MB of output and as much input adds {added_ms:.2f} ms"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    chosen = parser.parse_args().device
    listing()
    per_trial()
    million()
    check(chosen)
