"""Gaussian, top-hat, Otsu threshold, Sobel, median and projection. Usage: DEVICE_TYPE DEPTH SIDE"""

import sys
import zlib

import numpy as np
import pyclesperanto as cle

cle.select_device("", sys.argv[1])
depth, side = map(int, sys.argv[2:])
stack = cle.push(np.random.default_rng(0).random((depth, side, side), np.float32))
smooth = cle.gaussian_blur(stack, sigma_x=2, sigma_y=2, sigma_z=2)
peaks = cle.top_hat(smooth, radius_x=3, radius_y=3, radius_z=3)
mask = cle.threshold_otsu(peaks)
edges = cle.sobel(smooth)
calm = cle.median(edges, radius_x=1, radius_y=1, radius_z=1)
flat = cle.maximum_z_projection(calm)
print([zlib.crc32(cle.pull(result)) for result in (mask, calm, flat)])
