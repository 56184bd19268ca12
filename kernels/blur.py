"""Blur an image. The kernel checks its bounds, so `--set pad=1` is safe."""

from pathlib import Path

import numpy as np

import autotune

SIZES = {"cpu": (1280, 720), "shared": (3840, 2160), "gpu": (7680, 4320)}


def problems(global_size=None, pad=False, device_type="cpu"):
    global_size = global_size or SIZES[device_type]
    width, height = global_size
    autotune.require_memory([4 * width * height] * 5)
    image = np.random.default_rng(0).random((height, width), np.float32)
    framed = np.pad(image, 2, mode="edge")
    rows = sum(framed[dy : dy + height] for dy in range(5))
    return autotune.Problem(
        autotune.Source(Path(__file__).with_suffix(".cl")),
        global_size,
        args=[image, np.zeros_like(image), width, height],
        reference={1: sum(rows[:, dx : dx + width] for dx in range(5)) / 25},
        pad=pad,
        bytes_moved=2 * image.nbytes,
    )
