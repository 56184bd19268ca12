"""Transpose a matrix. Reads and writes want opposite group shapes, so the best one is odd."""

from pathlib import Path

import numpy as np

import autotune

SIZES = {"cpu": (1920, 1080), "shared": (3840, 2160), "gpu": (7680, 4320)}


def problems(global_size=None, pad=False, device_type="cpu"):
    global_size = global_size or SIZES[device_type]
    width, height = global_size
    autotune.require_memory([4 * width * height] * 3)
    matrix = np.random.default_rng(0).random((height, width), np.float32)
    return autotune.Problem(
        autotune.Source(Path(__file__).with_suffix(".cl")),
        global_size,
        args=[matrix, np.zeros((width, height), np.float32), width, height],
        reference={1: matrix.T},
        pad=pad,
        bytes_moved=2 * matrix.nbytes,
    )
