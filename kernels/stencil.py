"""A 7-point stencil in three dimensions, launched with a global offset."""

import math
from pathlib import Path

import numpy as np

import autotune

SIZES = {"cpu": (160, 120, 96), "shared": (240, 240, 192), "gpu": (480, 320, 240)}


def problems(global_size=None, device_type="cpu"):
    global_size = global_size or SIZES[device_type]
    shape = [side + 2 for side in reversed(global_size)]
    autotune.require_memory([4 * math.prod(shape)] * 5)
    heat = np.random.default_rng(0).random(shape, np.float32)
    inside = np.s_[1:-1, 1:-1, 1:-1]
    around = sum(np.roll(heat, step, axis)[inside] for axis in range(3) for step in (1, -1))
    expected = np.zeros_like(heat)
    expected[inside] = 0.4 * heat[inside] + 0.1 * around
    return autotune.Problem(
        autotune.Source(Path(__file__).with_suffix(".cl")),
        global_size,
        args=[heat, np.zeros_like(heat)],
        global_offset=(1, 1, 1),
        reference={1: expected},
        bytes_moved=2 * heat.nbytes,
    )
