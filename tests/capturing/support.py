import numpy as np
import pyopencl as cl


def buffer(queue, count=24):
    return cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(count, np.int32))


def first_of(queue, memory):
    cl.enqueue_copy(queue, host := np.empty(1, np.int32), memory)
    return host[0]
