import numpy as np
import pyopencl as cl

from autotune.opencl.memory import Guards, Memory


def test_a_fill_covers_its_span_and_nothing_else(runtime):
    context = cl.Context([runtime])
    queue, size, chance = cl.CommandQueue(context), 1_500_003, np.random.default_rng(0)
    memory = Memory(queue, size, guards=Guards(context))
    memory.reset(0)
    expected = np.zeros(size, np.uint8)
    spans = [(0, size), (4, 8), *np.sort(chance.integers(0, size // 4, (6, 2)) * 4).tolist()]
    for byte, (start, stop) in enumerate(spans, 1):
        memory.reset(0x01010101 * byte, (start, stop))
        expected[start:stop] = byte
        assert np.array_equal(memory.read(0, size), expected)
