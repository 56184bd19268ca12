"""An ordinary pyopencl program: PageRank on a sparse matrix, with pyopencl's own arrays,
reductions and scans around a kernel whose index buffers must be valid.

Usage: python pagerank.py [PAGES]
"""

import sys

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array

SOURCE = """
__kernel void gather_rank(__global const int *ends, __global const int *links,
                          __global const float *share, __global float *rank)
{
    const int page = get_global_id(0);
    float sum = 0;
    for (int i = page ? ends[page - 1] : 0; i < ends[page]; i++) sum += share[links[i]];
    rank[page] = 0.15f + 0.85f * sum;
}
"""

pages = int(sys.argv[1]) if sys.argv[1:] else 120_000
random = np.random.default_rng(0)
incoming = random.integers(1, 12, pages, np.int32)
sources = random.integers(0, pages, incoming.sum(), np.int32)

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
gather_rank = cl.Program(context, SOURCE).build().gather_rank
gather_rank.set_scalar_arg_dtypes([None] * 4)
ends = cl_array.cumsum(cl_array.to_device(queue, incoming))
links = cl_array.to_device(queue, sources)
outgoing = cl_array.to_device(queue, np.bincount(sources, minlength=pages).clip(1).astype("f4"))
rank = cl_array.to_device(queue, np.ones(pages, np.float32))
for _ in range(20):
    share = rank / outgoing
    gather_rank(queue, (pages,), None, ends.data, links.data, share.data, rank.data)
print(f"total {cl_array.sum(rank).get()!r}, top {cl_array.max(rank).get()!r}")
