"""Kernels with a hidden demand on their group, tuned in random orders on easy and hard data.

AUTOTUNE_TEST_SEEDS sets how many of each there are. With `-s`, each prints its counts.
"""

import contextlib
import os
import random
from collections import Counter

import numpy as np
import pyopencl as cl
import pytest

import autotune
from tests.support import build, context_of

DEMANDS = {
    "least": "x >= LIMIT",
    "greatest": "x * y <= LIMIT",
    "power of two": "!(x & (x - 1))",
    "square": "x == y",
    "one group a row": "x == get_global_size(0)",
    "tied to a scalar": "tile % x == 0",
}
# Where the demand is not met, the last work-item of each group takes the first input. Flat data
# hides that altogether, and the maximum of other data nearly always does.
KERNEL = """kernel void k(global const int *in, global int *out, int tile) {
    size_t x = get_local_size(0), y = get_local_size(1);
    size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);
    bool is_last = get_local_id(0) == x - 1 && get_local_id(1) == y - 1;
    out[i] = in[is_last && !(DEMAND) ? 0 : i]; }"""
WIDTHS, HEIGHTS = [12, 16, 24, 48, 64], [2, 4, 6, 12]
EASY_TILE, HARD_TILE = 2 * 3 * 5 * 7 * 64, 4


def meets(demand, limit, tile, whole, size):
    x, y = size
    return {
        "least": x >= limit,
        "greatest": x * y <= limit,
        "power of two": x & (x - 1) == 0,
        "square": x == y,
        "one group a row": x == whole[0],
        "tied to a scalar": tile % x == 0,
    }[demand]


def is_right(kernel, queue, whole, size, tile):
    values = np.arange(whole[0] * whole[1] + 1, dtype=np.int32)
    source, out = (
        cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values) for _ in "io"
    )
    kernel(queue, whole, size, source, out, np.int32(tile))
    cl.enqueue_copy(queue, got := np.empty_like(values), out)
    return np.array_equal(got, values)


@pytest.mark.parametrize("seed", range(int(os.environ.get("AUTOTUNE_TEST_SEEDS", 2))))
@pytest.mark.parametrize("demand", DEMANDS)
def test_no_lookup_gives_wrong_output(device, demand, seed):
    chance, counts = random.Random(f"{demand} {seed}"), Counter()
    limit = chance.choice([3, 4, 8, 12])
    text = KERNEL.replace("DEMAND", DEMANDS[demand]).replace("LIMIT", str(limit))
    kernel, queue = build(device, text, "k"), cl.CommandQueue(context_of(device))
    tiles = {}  # the hardest that each global size was tuned with
    for _ in range(4):
        whole = chance.choice([*tiles, (chance.choice(WIDTHS), chance.choice(HEIGHTS))])
        count = whole[0] * whole[1]
        tile = chance.choice([EASY_TILE, HARD_TILE]) if "scalar" in demand else 0
        values = np.array(
            chance.choice([[7] * count, chance.sample(range(count), count)]), np.int32
        )
        sizes = [(x, y) for x in range(1, 65) for y in (1, 2) if whole[0] % x == 0]
        named = chance.choice([size for size in sizes if meets(demand, limit, tile, whole, size)])
        observe = chance.choice([None, lambda args: args[1].max()])
        reference = chance.choice([None, named, named, {1: values}])
        problem = autotune.Problem(
            kernel, whole, [values, 0 * values, tile], reference=reference, observe=observe
        )
        with contextlib.suppress(autotune.CheckError):
            winner = autotune.tune(problem, seed=seed).local_size
            assert is_right(kernel, queue, whole, winner, tile), (problem, winner)
            counts["finished"] += 1
        counts["runs"] += 1
        tiles[whole] = min(tile, tiles.get(whole, tile))
        others = [
            (chance.randint(1, 12) * chance.choice([1, 4, 16]), chance.randint(1, 24))
            for _ in range(30)
        ]
        for other in [*tiles, *others]:
            try:
                size = autotune.best_local_size(kernel, other)
            except autotune.NoSafeSizeError:
                counts["refused"] += 1
                continue
            assert is_right(kernel, queue, other, size, tiles.get(other, min(tiles.values()))), (
                other,
                size,
            )
            counts["answered"] += 1
    print("counts", dict(counts))
    assert counts["answered"] or not counts["finished"] or "scalar" in demand
