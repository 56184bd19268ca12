"""A histogram with atomics. It adds to its output, so that is restored before every launch."""

from pathlib import Path

import numpy as np

import autotune

SIZES = {"cpu": (120_000,), "shared": (960_000,), "gpu": (7_680_000,)}


def problems(global_size=None, device_type="cpu"):
    global_size = global_size or SIZES[device_type]
    count = 16 * global_size[0]
    autotune.require_memory([count] * 9)
    data = np.random.default_rng(0).integers(0, 256, count, np.uint8)
    return autotune.Problem(
        autotune.Source(Path(__file__).with_suffix(".cl")),
        global_size,
        args=[data, np.zeros(256, np.uint32)],
        reference={1: np.bincount(data, minlength=256)},
        bytes_moved=count,
    )
