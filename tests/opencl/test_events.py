import pyopencl as cl
import pytest

from autotune.errors import DriverError
from autotune.opencl.events import wait_for


def test_a_failure_that_shows_only_in_the_status_is_noticed(queue, monkeypatch):
    done, failed = cl.UserEvent(queue.context), cl.UserEvent(queue.context)
    done.set_status(cl.command_execution_status.COMPLETE)
    failed.set_status(-5)
    monkeypatch.setattr(cl, "wait_for_events", lambda events: None)  # as PoCL 7.1 behaves
    wait_for([done])
    with pytest.raises(DriverError, match="status -5"):
        wait_for([done, failed])
