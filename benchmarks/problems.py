"""Problems that the sampler was not tuned on, with launches from 10 µs to 100 ms on a GPU."""

import math
from pathlib import Path

import numpy as np

import autotune

KERNELS = Path(__file__).with_name("kernels")

SIZES = {  # on a GPU, on a CPU
    "sobel": ((7680, 4320), (1920, 1080)),
    "rotate_image": ((6000, 4000), (1500, 1000)),
    "swap_axes": ((360, 240, 280), (120, 90, 140)),
    "distances": ((4800, 3600), (720, 600)),
    "box3d": ((400, 300, 200), (100, 60, 48)),
    "sparse_product": ((1_441_440,), (110_880,)),
    "axpy": ((1_663_200,), (1_663_200,)),
    "gravity": ((221_760,), (5040,)),
    "ripples": ((2560, 1440), (320, 180)),
}


def make(name, cpu=False):
    size = SIZES[name][cpu]
    count = math.prod(size)
    random = np.random.default_rng(0)

    def floats(length=count):
        return random.random(length, np.float32)

    def blank(dtype=np.float32):
        return np.zeros(count, dtype)

    def sparse():
        starts = np.concatenate([[0], random.integers(2, 14, count).cumsum()]).astype(np.int32)
        near = np.repeat(np.arange(count), np.diff(starts)) + random.integers(-900, 900, starts[-1])
        return [starts, (near % count).astype(np.int32), floats(starts[-1]), floats(), blank()]

    args = {
        "axpy": lambda: [floats(), floats(), np.float32(2)],
        "sobel": lambda: [random.integers(0, 64, count, np.uint8), blank(np.uint8)],
        "sparse_product": sparse,
        "distances": lambda: [floats(32 * size[0]), floats(32 * size[1]), blank()],
        "gravity": lambda: [floats(4 * count), blank(), np.int32(count // 8)],
        "ripples": lambda: [blank(np.uint32), np.int32(100 if cpu else 55_000)],
    }.get(name, lambda: [floats(), blank()])()
    return autotune.Problem(autotune.Source(KERNELS / f"{name}.cl"), size, args)


def problems(cpu=False, names=tuple(SIZES)):
    return [make(name, cpu) for name in np.ravel(names).tolist()]
