"""gputools' filters on a volume. Usage: DEPTH SIDE"""

import sys
import zlib

import gputools
import numpy as np

depth, side = map(int, sys.argv[1:])
volume = np.random.default_rng(0).random((depth, side, side), np.float32)
for _ in range(5):
    results = [
        gputools.gaussian_filter(volume, 2),
        gputools.max_filter(volume, 5),
        gputools.uniform_filter(volume, 3),
        gputools.convolve(volume, np.ones((3, 3, 3), np.float32)),
    ]
print([zlib.crc32(result) for result in results])
