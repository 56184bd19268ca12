from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from autotune.checks.varying.needles import needle_places
from autotune.checks.varying.variations import Variations
from autotune.kernel.signature import ArgInfo
from autotune.opencl.arguments import Data

NAMES = {"int8": "char", "uint32": "uint", "int64": "long", "uint64": "ulong", "float16": "half"}
NAMES |= {"float32": "float", "float64": "double"}


def variations_of(*buffers):
    signature = [ArgInfo(0, "a", NAMES[str(each.dtype)], "global", "buffer") for each in buffers]
    memory = dict(enumerate(map(Data, buffers)))
    invocation = SimpleNamespace(
        info=SimpleNamespace(signature=signature), memory=memory, global_size=(buffers[0].size,)
    )
    made = Variations(invocation, memory.keys(), written=()).make([], invocation.global_size, False)
    return [variation.substitutes for variation in made]


@given(st.sampled_from(list(NAMES)).flatmap(lambda name: arrays.arrays(name, st.integers(2, 300))))
def test_varied_values_keep_the_type_the_shape_and_the_range(values):
    before, finite = values.tobytes(), values[np.abs(values.astype(float)) < 2**14]
    for number, variation in enumerate(variations_of(values)):
        varied = variation[0].array
        assert (varied.dtype, varied.shape) == (values.dtype, values.shape)
        if number < 3 and len(finite) == len(values) and values.min() < values.max():
            assert values.min() <= varied.min() and varied.max() <= values.max()
    assert values.tobytes() == before


def test_a_long_permutation_stays_one_and_ends_in_each_extreme():
    values = np.random.default_rng(0).permutation(200_000).astype(np.uint32)
    high, low = (variation[0].array for variation in variations_of(values))
    assert (high[-1], low[-1]) == (199_999, 0) and (high != values).mean() > 0.99
    assert np.array_equal(np.sort(high), np.sort(values))


def test_indexes_and_small_tables_beside_floats_are_left_alone():
    chance = np.random.default_rng(0)
    buffers = chance.random(999), chance.integers(0, 999, 999), chance.random(9)
    assert [list(variation) for variation in variations_of(*buffers)] == [[0], [0]]


@given(st.lists(st.integers(1, 99), min_size=1, max_size=20), st.integers(100, 9999), st.booleans())
def test_each_size_gets_a_needle_in_its_last_work_item(sides, length, strided):
    sizes = [(side,) for side in sides]
    places = needle_places(sizes, (length + 1 if strided else length,), length, 1)
    for size in sizes:
        own = [place for place, served in places.items() if size in served] or [length - 1]
        assert (own[0] + 1) % size[0] == 0 and own[0] < length


def test_a_needle_in_two_dimensions():
    assert needle_places([(4, 3), (5, 2)], (10, 8), 160, 1) == {2 * (2 * 10 + 3) + 1: [(4, 3)]}
