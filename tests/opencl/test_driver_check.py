import pyopencl as cl

from autotune.opencl import driver_check
from autotune.opencl.driver_check import check_driver


def test_the_check_fails_a_driver_that_lies(device, tmp_path, monkeypatch):
    context = cl.Context([device])
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    lie = "#define get_num_groups(axis) ((axis) == 1 ? 1 : get_global_size(axis) / get_local_size(axis))\n"
    (tmp_path / "lying.cl").write_text(
        "#undef get_num_groups\n" + lie + driver_check._SOURCE.read_text()
    )
    monkeypatch.setattr(driver_check, "_SOURCE", tmp_path / "lying.cl")
    (fault,) = check_driver(queue)
    assert fault.startswith(
        "get_num_groups(1) returned 1, expected 2 (light kernel, global size 8192x2"
    )
