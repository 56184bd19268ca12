import os
from types import SimpleNamespace

import pyopencl as cl
import pytest

from autotune.opencl.inspector import Inspector
from autotune.opencl.timer import timer_fault
from autotune.report.read import read_reports
from tests.support import DOUBLE


@pytest.mark.parametrize(
    ("factor", "fault"), [(0, "does not advance"), (1 / 42, "host's clock"), (42, "host's clock")]
)
def test_the_timer_must_agree_with_the_host(device, monkeypatch, factor, fault):
    def profile(event):
        start, end = (
            event.get_profiling_info(n) for n in (cl.profiling_info.START, cl.profiling_info.END)
        )
        return SimpleNamespace(start=0, end=(end - start) * factor)

    monkeypatch.setattr(cl.Event, "profile", property(profile))
    context = cl.Context([device])
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    assert fault in timer_fault(queue, Inspector(queue).helper("spin"))


STANDING_TIMER = """
import types, pyopencl
pyopencl.Event.profile = types.SimpleNamespace(start=0, end=2)
"""


def test_a_run_falls_back_on_the_hosts_clock_and_says_so(source, cli, tmp_path, device_env):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text(STANDING_TIMER)
    device_env["PYTHONPATH"] += f"{os.pathsep}{tmp_path / 'site'}"
    source(DOUBLE)
    done = cli(
        "tune", "kernel.cl", "--global=48", "--arg=float[N]", "--arg=float[N]=0", "--csv=r.csv"
    )
    assert "host's clock" in done.stdout + done.stderr
    assert read_reports([tmp_path / "r.csv"])["median_us"].min() > 1
