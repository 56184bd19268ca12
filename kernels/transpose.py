"""Transpose a matrix. Reads and writes want opposite group shapes, so the best one is odd."""

from pathlib import Path

import numpy as np

import autotune


def problems(global_size=(1920, 1080), pad=False):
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
