import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from autotune.sizes import divides
from autotune.space.split import split

AXIS = st.tuples(st.integers(1, 40), st.integers(1, 50), st.integers(0, 5))


@given(st.lists(AXIS, min_size=1, max_size=3))
def test_the_parts_are_legal_and_cover_each_item_once(axes):
    whole, local, offset = zip(*axes, strict=True)
    counts = np.zeros(np.add(whole, offset), int)
    parts = split(whole, local, offset)
    for part in parts:
        assert (
            divides(part.local_size, part.global_size)
            and min(np.subtract(local, part.local_size)) >= 0
        )
        counts[tuple(map(slice, part.offset, np.add(part.offset, part.global_size)))] += 1
    assert (counts[tuple(slice(start, None) for start in offset)] == 1).all()
    assert counts.sum() == math.prod(whole) and len(parts) <= 2 ** len(axes)
    assert parts[0].offset == offset and (len(parts) == 1) >= divides(local, whole)
