"""Libraries that cache compiled kernels, and how to learn the source of what they cached earlier.

Any other program's binaries are known only if it was under the layer when it built them.
"""

import contextlib
import os
from pathlib import Path

import platformdirs

from autotune.cache import binaries
from autotune.opencl import private

# These build a kernel again if its binary is refused, and cache the new one.
_REBUILT = ("clesperanto/**/*.bin", "darktable/cached_*kernels_for_*/*")


def environment() -> dict[str, str]:
    """OpenCV never replaces a cached binary, so it gets a cache of its own under the layer."""
    try:
        (folder := binaries.folder() / "opencv").mkdir(parents=True, exist_ok=True)
    except OSError:
        return {}
    return {"OPENCV_OPENCL_CACHE_DIR": str(folder)} if os.access(folder, os.W_OK) else {}


def source_of(binary: bytes) -> bytes | None:
    """pyopencl keeps it beside the binary, and gives the same options for both."""
    with contextlib.suppress(OSError):
        if path := _find(binary, private.CACHED_BINARIES):
            return path.with_name(private.CACHED_SOURCE).read_bytes()
    return None


def would_rebuild(binary: bytes) -> bool:
    """Refusing any other binary would break the program."""
    return any(_find(binary, pattern) for pattern in _REBUILT)


def _find(binary: bytes, pattern: str) -> Path | None:
    for folder in {platformdirs.user_cache_path(), Path.home() / ".cache"}:
        for path in folder.glob(pattern):
            with contextlib.suppress(OSError):
                if path.stat().st_size == len(binary) and path.read_bytes() == binary:
                    return path
    return None
