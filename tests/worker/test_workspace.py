import pytest

from autotune.kernel.code import Code
from autotune.opencl.devices import portable
from autotune.opencl.inspector import Inspector
from autotune.worker import requests
from autotune.worker.workspace import Job, Workspace
from tests.support import DOUBLE


@pytest.mark.parametrize("cold", [False, True])
def test_a_cold_launch_follows_a_read_of_more_than_any_cache_holds(device, monkeypatch, cold):
    workspace = Workspace(channel=None)
    for request in (
        requests.Connect(portable(device)),
        requests.Build((), Code(DOUBLE, "twice")),
        requests.Upload(0, 64, zero=True),
    ):
        request.serve(workspace)
    read, enqueue = [], Inspector.enqueue
    monkeypatch.setattr(Inspector, "enqueue", lambda *a: read.append(a[1].size) or enqueue(*a))
    requests.Time([Job((), (16,), None, None, (0, 0))] * 2, cold).serve(workspace)
    assert len(read) == 2 * cold and all(size > 100 << 20 for size in read)


def test_a_build_that_nobody_waits_for_does_not_reach_the_next_problem(device):
    workspace = Workspace(channel=None)
    requests.Connect(portable(device)).serve(workspace)
    requests.StartBuild(requests.Build((), Code(DOUBLE, "twice"))).serve(workspace)
    requests.Clear().serve(workspace)
    workspace.compiler.shutdown()
    assert not workspace.builds
