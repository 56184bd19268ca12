"""Workers are kept for the next problem, which then starts at no cost."""

import atexit
import contextlib
from collections.abc import Iterator

from autotune.worker import system
from autotune.worker.client import Worker

_idle: list[Worker] = []
_everyone: list[Worker] = []


@contextlib.contextmanager
def lease() -> Iterator[Worker]:
    """A running worker, for this caller alone until the block ends."""
    try:
        worker = _idle.pop()
    except IndexError:
        _everyone.append(worker := Worker())
    try:
        worker.revive()
        yield worker
    finally:
        _idle.append(worker)


@atexit.register
def shutdown() -> None:
    """Stop the idle workers, which frees their contexts. Tuning starts new ones as needed."""
    for worker in list(_idle):
        worker.stop(wait=False)


def _abandon_all() -> None:
    """A forked child must neither share the workers nor keep them alive."""
    for worker in _everyone:
        worker.abandon()


system.after_fork(_abandon_all)
