"""Problems that the sampler was not tuned on, with launches from 10 µs to 100 ms on a GPU."""

import math
from pathlib import Path

import numpy as np

import autotune

KERNELS = Path(__file__).with_name("kernels")

SIZES = {  # on a GPU, on a CPU
    "yuv_to_rgb": ((7680, 4320), (1920, 1080)),
    "median": ((4096, 4096), (1024, 1024)),
    "shrink": ((2400, 1800), (600, 450)),
    "to_soa": ((24, 1_260_000), (24, 63_000)),
    "correlate": ((1800, 1440), (360, 240)),
    "project": ((240, 200, 180), (60, 50, 36)),
    "pool3d": ((180, 160, 150), (90, 60, 40)),
    "search": ((1 << 22,), (1 << 17,)),
    "axpy": ((1_663_200,), (1_663_200,)),
    "gravity": ((221_760,), (5040,)),
    "ripples": ((2560, 1440), (320, 180)),
}


def make(name, cpu=False, buffer_mb=0):
    """With `buffer_mb`, the first input and the output are far larger than the launch touches."""
    size = SIZES[name][cpu]
    count = math.prod(size)
    random = np.random.default_rng(0)

    def floats(length=count):
        return random.random(length, np.float32)

    def blank(dtype=np.float32):
        return np.zeros(count, dtype)

    args = {
        "axpy": lambda: [floats(), floats(), np.float32(2)],
        "yuv_to_rgb": lambda: [random.integers(0, 256, count * 3 // 2, np.uint8), blank(np.uint32)],
        "shrink": lambda: [floats(9 * count), blank()],
        "correlate": lambda: [floats(48 * size[0]), floats(48 * size[1]), blank()],
        "project": lambda: [floats(32 * 512 * size[2]), blank()],
        "pool3d": lambda: [floats(8 * count), blank()],
        "search": lambda: [np.sort(floats(1 << 20)), floats(), blank(np.int32)],
        "gravity": lambda: [floats(4 * count), blank(), np.int32(count // 8)],
        "ripples": lambda: [blank(np.uint32), np.int32(100 if cpu else 55_000)],
    }.get(name, lambda: [floats(), blank()])()
    arrays = [place for place, arg in enumerate(args) if isinstance(arg, np.ndarray)]
    for place in {arrays[0], arrays[-1]} if buffer_mb else ():
        array = args[place]
        length = max(len(array), (buffer_mb << 20) // array.itemsize)
        args[place] = np.resize(array, length) if array.any() else np.zeros(length, array.dtype)
    return autotune.Problem(autotune.Source(KERNELS / f"{name}.cl"), size, args)
