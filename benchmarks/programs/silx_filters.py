"""silx's median filter and convolution. Usage: SIDE"""

import sys
import zlib

import numpy as np
from silx.opencl.convolution import Convolution
from silx.opencl.medfilt import MedianFilter2D

side = int(sys.argv[1])
image = np.random.default_rng(0).random((side, side), np.float32)
median = MedianFilter2D(image.shape, 5)
blur = Convolution(image.shape, np.hanning(9).astype(np.float32))
for _ in range(5):
    results = median.medfilt2d(image), blur(image)
print([zlib.crc32(np.ascontiguousarray(result)) for result in results])
