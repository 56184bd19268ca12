import pytest

from autotune.cache.snapshot import Subject
from autotune.capturing.layer.wire import Plan
from autotune.capturing.record import Record
from autotune.capturing.savings import as_tuned
from autotune.opencl.devices import describe, limits_in_use
from autotune.opencl.origin import code_of
from tests.support import DOUBLE, aware, build, entry, put


@pytest.fixture
def saving(device):
    def of(stored, **launch):
        put(kernel := build(device, DOUBLE, "twice"), device, stored)
        subject = Subject(code_of(kernel), describe(device), limits_in_use(kernel, device))
        return as_tuned([Record("twice", subject, (24,), (4,), **launch)], {})[0]

    return of


def test_a_slow_first_launch_does_not_count():
    assert Plan(launches=10, timed=10, first_ns=50_000, total_ns=59_000).warm_us == 10


def test_the_saving_is_the_tuned_share_of_the_programs_own_time(saving):
    assert saving(entry((24,), "3:2.00 4:8.00"), launches=10, device_us=100).saved_us == 75


def test_a_single_launch_counts_as_tuning_timed_it(saving):
    assert saving(entry((24,), "3:2.00 4:8.00"), launches=1, device_us=100).saved_us == 6


def test_a_group_aware_kernels_better_size_is_reported_and_not_applied(saving):
    line = saving(aware((24,), "3:2.00 4:8.00"), launches=10, device_us=100)
    assert (line.faster, line.saved_us, line.applied) == ((3,), 75, False)
