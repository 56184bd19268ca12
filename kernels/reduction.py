"""A tree reduction. No `where` protects it, so the checks must reject the sizes that drop terms."""

from pathlib import Path

import numpy as np
import pyopencl as cl

import autotune

SIZES = {"cpu": (1_024_000,), "shared": (8_192_000,), "gpu": (32_768_000,)}


def problems(global_size=None, device_type="cpu"):
    global_size = global_size or SIZES[device_type]
    (count,) = global_size
    autotune.require_memory([4 * count] * 2)
    values = np.random.default_rng(0).random(count, np.float32)
    return autotune.Problem(
        autotune.Source(Path(__file__).with_suffix(".cl")),
        global_size,
        args=[
            values,
            lambda c: np.zeros(count // c.local_size[0], np.float32),
            lambda c: cl.LocalMemory(4 * c.local_size[0]),
        ],
        observe=lambda args: args[1].sum(dtype=np.float64),
        reference=values.sum(dtype=np.float64),
        bytes_moved=values.nbytes,
    )
