import numpy as np

from autotune.search.prior import Hardware
from autotune.search.shapes import largest_shapes, odd_shapes
from autotune.space.limits import Limits
from autotune.space.space import list_space

LIMITS, GPU = Limits((1024, 1024, 64), 1024, 1024, 0), Hardware(False, 100, 32, 1024)


def test_odd_shapes_cover_what_was_not_tried():
    sizes = list_space(LIMITS, (1920, 1080)).sizes
    chosen = sizes[
        odd_shapes(sizes, np.zeros(len(sizes)), (sizes == (32, 8)).all(axis=1), (1920, 1080))
    ]
    assert (chosen & (chosen - 1)).any(axis=0).all() and (chosen[:, 0] < chosen[:, 1]).any()
    assert chosen.prod(axis=1).min() <= 16


def test_the_largest_shapes_include_one_with_several_groups():
    sizes = list_space(LIMITS, (512,)).sizes
    assert sizes[largest_shapes(sizes, (512,))].tolist() == [[512], [256]]
