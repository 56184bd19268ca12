"""Common filters on a cv2.UMat. Usage: WIDTH HEIGHT"""

import sys
import zlib

import cv2
import numpy as np

width, height = map(int, sys.argv[1:])
assert cv2.ocl.useOpenCL()
photo = cv2.UMat(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))
turn = cv2.getRotationMatrix2D((width / 2, height / 2), 10, 1)
for _ in range(10):
    grey = cv2.cvtColor(photo, cv2.COLOR_BGR2GRAY)
    results = [
        cv2.GaussianBlur(grey, (7, 7), 0),
        cv2.warpAffine(photo, turn, (width, height)),
        cv2.resize(photo, None, fx=0.7, fy=0.7, interpolation=cv2.INTER_CUBIC),
        cv2.bilateralFilter(grey, 5, 30, 3),
        cv2.equalizeHist(grey),
        cv2.cvtColor(photo, cv2.COLOR_BGR2HSV),
    ]
print([zlib.crc32(result.get()) for result in results])
