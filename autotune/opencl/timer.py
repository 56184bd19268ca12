"""Does the profiling timer agree with the host's clock? Some are far off, or stand still."""

import time

import numpy as np
import pyopencl as cl

from autotune.opencl.events import wait_for

_FIRST_STEPS, _MOST_STEPS = 1 << 12, 1 << 29
_ENOUGH_S = 0.001  # for the cost of a launch to be small beside it, on an idle host
_PATIENCE_S = 0.05


def timer_fault(queue: cl.CommandQueue, spin: cl.Kernel) -> str:
    """Empty if it does. `spin` keeps one work-item busy for as many steps as it is told.

    A busy host only adds to its own figure, so launches grow longer until the two agree.
    """
    result = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.ones(1, np.uint32))
    spin.set_arg(0, result)

    def launch(steps: int) -> tuple[float, float]:
        spin.set_arg(1, np.uint32(steps).tobytes())
        began = time.perf_counter()
        wait_for([event := cl.enqueue_nd_range_kernel(queue, spin, (1,), (1,))])
        return time.perf_counter() - began, (event.profile.end - event.profile.start) / 1e9

    launch(steps := _FIRST_STEPS)  # some drivers compile now
    while True:
        host_s, timer_s = launch(steps)
        if host_s >= _ENOUGH_S and not disagreement(host_s, timer_s):
            return ""
        if host_s >= _PATIENCE_S or steps >= _MOST_STEPS:
            tries = [launch(steps) for _ in range(3)]
            if steps >= _MOST_STEPS or min(tries)[0] >= _PATIENCE_S:
                return disagreement(*max(tries, key=lambda pair: pair[1] / pair[0]))
        steps *= 2


def disagreement(host_s: float, timer_s: float) -> str:
    if timer_s <= 0:
        return "the profiling timer does not advance"
    if not 0.6 < timer_s / host_s < 1.1:
        return (
            f"the profiling timer gives {timer_s:.3g} s where the host's clock gives {host_s:.3g} s"
        )
    return ""
