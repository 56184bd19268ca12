"""A filter on image objects, with a sampler that repeats the edge."""

from pathlib import Path

import numpy as np

import autotune

SIZES = {"cpu": (640, 480), "shared": (2560, 1440), "gpu": (3840, 2160)}


def problems(global_size=None, amount=0.5, device_type="cpu"):
    global_size = global_size or SIZES[device_type]
    width, height = global_size
    autotune.require_memory([16 * width * height] * 6)
    pixels = np.random.default_rng(0).random((height, width, 4), np.float32)
    framed = np.pad(pixels, ((1, 1), (1, 1), (0, 0)), mode="edge")
    around = framed[1:-1, :-2] + framed[1:-1, 2:] + framed[:-2, 1:-1] + framed[2:, 1:-1]
    blank = np.zeros_like(pixels)
    return autotune.Problem(
        autotune.Source(Path(__file__).with_suffix(".cl")),
        global_size,
        args=[autotune.Image(pixels), autotune.Image(blank), autotune.Sampler(), amount],
        reference={1: pixels + amount * (pixels - around / 4)},
        bytes_moved=2 * pixels.nbytes,
    )
