import pytest

from autotune.measure.builders import Builders
from autotune.worker.client import answering
from autotune.worker.session import open_session
from tests.support import DOUBLE, doubling


@pytest.fixture(params=[False, True], ids=["in turns", "in the background"])
def builders(request, monkeypatch):
    monkeypatch.setattr("autotune.worker.system.usable_cores", lambda: 4)
    monkeypatch.setattr(Builders, "in_background", request.param)


def test_builders_compile_ahead_in_other_processes(source, tune, builders):
    kernel = source("#if P == 5\n#error\n#endif\n" + DOUBLE)
    trials = tune(doubling(kernel, 2, parameters={"P": range(8)}), exhaustive=True).trials
    assert set(trials[trials.status == "build_failed"].parameters) == {"P=5"}
    assert trials.status.isin(["ok", "pruned"]).sum() == 7 * 2 + 1


def test_a_build_for_each_size(source, tune, builders):
    problem = doubling(source(DOUBLE), 12, defines=lambda c: {"SIDE": c.local_size[0]})
    trials = tune(problem, exhaustive=True).trials
    assert trials.status.isin(["ok", "pruned"]).sum() == 6 + 1


def test_asking_after_a_build_does_not_wait_for_it(source, device, monkeypatch):
    """A new builder's first reply only says that it has its context."""
    monkeypatch.setattr("autotune.worker.system.usable_cores", lambda: 4)
    problem, key = doubling(source(DOUBLE), 2, parameters={"P": range(8)}), (("P", "1"),)
    with open_session(problem, device) as session, Builders(session) as builders:
        assert answering(builders._workers[:1], 60)
        builders.start([key])
        assert builders.is_building(key)
        builders.wait([key])
        assert key in session.binaries
