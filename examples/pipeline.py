"""An ordinary pyopencl program that knows nothing of autotune: a four-stage image pipeline.

Usage: python pipeline.py [WIDTH HEIGHT FRAMES]
"""

import sys
import time
import zlib

import numpy as np
import pyopencl as cl

SOURCE = """
#define X get_global_id(0)
#define Y get_global_id(1)
#define WIDTH get_global_size(0)
#define HEIGHT get_global_size(1)

__kernel void to_grey(__global const uchar4 *rgba, __global float *grey)
{
    const uchar4 pixel = rgba[Y * WIDTH + X];
    grey[Y * WIDTH + X] = 2 * pixel.x + 5 * pixel.y + pixel.z;
}

// Smooths along rows and writes columns, so that two passes smooth both ways.
__kernel void smooth_and_turn(__global const float *in, __global float *out)
{
    __global const float *row = in + Y * WIDTH;
    out[X * HEIGHT + Y] = row[X ? X - 1 : 0] + 2 * row[X] + row[min(X + 1, WIDTH - 1)];
}

__kernel void posterise(__global const float *in, __global uchar *out, int step)
{
    out[Y * WIDTH + X] = (int)in[Y * WIDTH + X] / 128 / step * step;
}
"""

width, height, frames = map(int, sys.argv[1:] or (1280, 720, 20))
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, SOURCE).build()
to_grey, smooth, posterise = program.to_grey, program.smooth_and_turn, program.posterise

pixels = np.random.default_rng(0).integers(0, 256, (height, width, 4), np.uint8)
rgba = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=pixels)
grey, turned, out = (
    cl.Buffer(context, cl.mem_flags.READ_WRITE, n * width * height) for n in (4, 4, 1)
)
result = np.empty((height, width), np.uint8)


def process_frame():
    to_grey(queue, (width, height), None, rgba, grey)
    smooth(queue, (width, height), None, grey, turned)
    smooth(queue, (height, width), None, turned, grey)
    posterise(queue, (width, height), None, grey, out, np.int32(16))


process_frame()
queue.finish()
began = time.perf_counter()
for _ in range(frames):
    process_frame()
cl.enqueue_copy(queue, result, out)
print(f"{frames} frames in {time.perf_counter() - began:.3f} s", file=sys.stderr)
print(f"checksum {zlib.crc32(result):08x}")
