"""Does the driver tell kernels the truth?"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyopencl as cl

from autotune.kernel.code import Code
from autotune.opencl.builds import compile_code
from autotune.opencl.devices import read_limits
from autotune.opencl.events import wait_for
from autotune.sizes import Size, format_size

_FUNCTIONS = "global_size local_size num_groups global_offset global_id local_id group_id".split()  # noqa: SIM905
_ROW = 3 * len(_FUNCTIONS) + 1
_LAUNCHES: list[tuple[Size, Size, Size]] = [  # global, local, offset
    ((96,), (12,), (0,)),
    ((35,), (7,), (1000,)),
    ((8192, 2), (256, 1), (0, 0)),
    ((12, 10), (3, 2), (5, 70)),
    ((4, 6, 10), (2, 3, 2), (0, 0, 0)),
    ((6, 4, 9), (3, 1, 3), (7, 11, 13)),
]
_SOURCE = Path(__file__).with_suffix(".cl")


def check_driver(queue: cl.CommandQueue) -> list[str]:
    """The faults found."""
    program = compile_code(queue.context, Code(_SOURCE.read_text(), "the driver check"))
    faults: dict[str, str] = {}
    for name in ("light", "heavy"):
        kernel = cl.Kernel(program, name)
        limits = read_limits(kernel, queue.device)
        for whole, local, offset in _LAUNCHES:
            local = (1,) * len(local) if limits.objections(local, whole) else local
            if queue.device.platform.name == "Oclgrind" and whole[0] > 1000:
                whole = (2 * local[0], *whole[1:])  # a simulator would take minutes
            where = (
                f"{name} kernel, global size {format_size(whole)}, local size {format_size(local)}"
            )
            for function, fault in _work_item_faults(queue, kernel, whole, local, offset):
                faults.setdefault(
                    function, f"{function} {fault} ({where}, offset {format_size(offset)})"
                )
    return list(faults.values())


def _work_item_faults(
    queue: cl.CommandQueue, kernel: cl.Kernel, whole: Size, local: Size, offset: Size
) -> Iterator[tuple[str, str]]:
    sides, group, start = (
        np.array((*v, *[d] * 3)[:3]) for v, d in ((whole, 1), (local, 1), (offset, 0))
    )
    items = int(sides.prod())
    rows, count = np.zeros((items, _ROW), np.uint32), np.zeros(2, np.uint32)
    buffers = [
        cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=a) for a in (rows, count)
    ]
    wait_for([kernel(queue, whole, local, *buffers, np.uint32(items), global_offset=offset)])
    for array, buffer in zip((rows, count), buffers, strict=True):
        cl.enqueue_copy(queue, array, buffer)
    if count[0] != items:
        yield "the launch", f"ran {count[0]} work-items, expected {items}"
        return
    rows = rows[np.lexsort(rows[:, 12:15].T[::-1])]
    ids = np.indices(sides.tolist()).reshape(3, -1).T
    columns = [sides, group, sides // group, start, ids + start, ids % group, ids // group]
    expected = np.hstack(
        [np.broadcast_to(c, ids.shape) for c in columns] + [np.full((items, 1), len(whole))]
    )
    names = [f"get_{name}({axis})" for name in _FUNCTIONS for axis in range(3)] + ["get_work_dim()"]
    for name, got, want in zip(names, rows.T, expected.T, strict=True):
        if (wrong := got != want).any():
            yield name, f"returned {got[wrong][0]}, expected {want[wrong][0]}"
