"""Split RGBA images into planes, in three ways that compete, and merge them back."""

from pathlib import Path

import numpy as np

import autotune

SOURCE = Path(__file__).with_suffix(".cl")
SIZES = {"cpu": 4, "shared": 16, "gpu": 64}


def problems(images=None, width=1600, height=600, per_item=(), device_type="cpu"):
    """With `per_item`, such as 4,8,16, the pixels per work-item are searched too."""
    images = images or SIZES[device_type]
    pixels = width * height
    size = 4 * pixels * images
    autotune.require_memory([size] * 3)
    random_words = np.random.default_rng(0).bit_generator.random_raw(-(-size // 8))
    rgba = random_words.view(np.uint8)[:size].reshape(images, pixels, 4)
    planes = np.ascontiguousarray(rgba.transpose(0, 2, 1))
    blank = np.zeros(size, np.uint8)

    def problem(name, global_size, *scalars, given=rgba, expected=planes, task="split", **more):
        return autotune.Problem(
            autotune.Source(SOURCE, name),
            global_size,
            args=[given, blank, *scalars],
            reference={1: expected},
            bytes_moved=2 * size,
            task=task,
            **more,
        )

    if per_item:
        return problem(
            "split_pixels",
            (pixels, images),
            pixels,
            parameters={"PIXELS": np.ravel(per_item)},
            grid=lambda c: (-(-pixels // c.parameters["PIXELS"]), images),
        )
    return [
        problem("split_bytes", (4 * width, height, images)),
        problem("split_pixel", (pixels, images)),
        problem("split_pixels", (-(-pixels // 4), images), pixels),
        problem("merge_planes", (pixels, images), given=planes, expected=rgba, task="merge"),
    ]
