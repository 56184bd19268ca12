import pytest

from autotune.cache.snapshot import Subject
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


def test_a_cold_first_launch_counts_as_a_warm_one(saving):
    assert (
        saving(entry((24,), "3:2.00 4:8.00"), launches=2, device_us=108, first_us=100).saved_us
        == 12
    )


def test_launches_far_heavier_than_the_tuned_one_promise_no_more_than_it(saving):
    assert saving(entry((24,), "3:2.00 4:8.00"), launches=10, device_us=9000).saved_us == 60


def test_the_saving_is_the_tuned_share_of_the_programs_own_time(saving):
    assert saving(entry((24,), "3:2.00 4:8.00"), launches=10, device_us=100).saved_us == 75


def test_a_group_aware_kernels_better_size_is_reported_and_not_applied(saving):
    line = saving(aware((24,), "3:2.00 4:8.00"), launches=10, device_us=100)
    assert (line.faster, line.saved_us, line.applied) == ((3,), 75, False)
