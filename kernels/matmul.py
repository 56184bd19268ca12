"""A matrix product: plain, with two `__local` tiles, and with tiles in registers."""

from pathlib import Path

import numpy as np
import pyopencl as cl

import autotune

SOURCE = Path(__file__).with_suffix(".cl")
SIZES = {"cpu": 240, "shared": 720, "gpu": 1536}


def problems(n=None, device_type="cpu"):
    n = n or SIZES[device_type]
    autotune.require_memory([4 * n * n] * 4)
    a, b = np.random.default_rng(0).random((2, n, n), np.float32)
    args = [a, b, np.zeros_like(a), n]
    shared = {"global_size": (n, n), "reference": {2: a @ b}, "task": "product"}

    def tile(c):
        return cl.LocalMemory(4 * c.local_size[0] * c.local_size[1])

    def dividing(*values):
        return [value for value in values if n % value == 0]

    sides = dividing(*range(1, 257))
    return [
        autotune.Problem(autotune.Source(SOURCE, "matmul"), args=args, **shared),
        autotune.Problem(
            autotune.Source(SOURCE, "matmul_tiled"),
            args=[*args, tile, tile],
            where=lambda c: c.local_size[0] == c.local_size[1],
            **shared,
        ),
        autotune.Problem(
            autotune.Source(SOURCE, "matmul_registers"),
            args=args,
            parameters={
                "TILE_X": dividing(1, 2, 4, 8),
                "TILE_Y": dividing(1, 2, 3, 4, 6, 8, 12),
                "DEPTH": dividing(1, 2, 4, 8),
                "SPREAD": [0, 1],
            },
            grid=lambda c: (n // c.parameters["TILE_X"], n // c.parameters["TILE_Y"]),
            local_sizes=[(x, y) for x in sides for y in sides if min(n, 16) <= x * y <= 256],
            **shared,
        ),
    ]
