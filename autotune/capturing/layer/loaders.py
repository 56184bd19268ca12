"""The environment that gets the layer into a program, whichever OpenCL loader it has."""

import contextlib
import ctypes
import os
from pathlib import Path

from autotune.capturing.layer import app_caches
from autotune.errors import AutotuneError

LIBRARY = Path(__file__).with_name("layer.so")

_LOADER = "libOpenCL.so.1"
_CUDA_LOADER = Path("/usr/local/cuda/lib64", _LOADER)
_DISPATCH_SIZES = {"OpenCL 3": 148, "OpenCL 2.1": 139, "OpenCL 2": 137, "OpenCL 1.2": 109}
_RTLD_DI_LINKMAP = 2


def environment(address: str) -> dict[str, str]:
    """For the program: the one that we were started with, as imports change ours."""
    if not LIBRARY.is_file():
        raise AutotuneError(
            "`autotune run` needs Linux, and the layer that is compiled when the package is "
            "installed. Install the package again (pip install .)."
        )
    variables = app_caches.environment() | _first_environment()
    variables["AUTOTUNE_LAYER"] = address
    # The first layer is the nearest to the drivers, so any others see launches as written.
    variables["OPENCL_LAYERS"] = _joined(str(LIBRARY), variables.get("OPENCL_LAYERS"))
    drivers = os.environ.get("OCL_ICD_FILENAMES")  # ours may name the `cpu` extra's runtime
    # Some programs set this variable only if it is unset, so it stays so where it can.
    if drivers is not None or any(map(_ignores_layers, [_system_loader(), _CUDA_LOADER])):
        variables["OCL_ICD_FILENAMES"] = _joined(drivers, str(LIBRARY))
    return variables


def drivers_to_patch(loader: Path) -> list[str]:
    """All that this loader will load, if it ignores layers."""
    if not _ignores_layers(loader):
        return []
    # By our own environment, as the CUDA toolkit's loader cuts up the program's while it reads it.
    drivers = os.environ.get("OCL_ICD_FILENAMES", "").split(":")
    for file in sorted(
        Path(os.environ.get("OCL_ICD_VENDORS", "/etc/OpenCL/vendors")).glob("*.icd")
    ):
        with contextlib.suppress(OSError):
            drivers.append(os.fsdecode(file.read_bytes()).strip())
    return [driver for driver in dict.fromkeys(drivers) if driver not in ("", str(LIBRARY))]


def dispatch_size(platform_version: str) -> int:
    """How many functions a driver's table is sure to have. 0 for one that is too old."""
    sizes = (size for since, size in _DISPATCH_SIZES.items() if platform_version >= since)
    return next(sizes, 0)


def _ignores_layers(loader: Path) -> bool:
    try:
        return b"OPENCL_LAYERS" not in loader.read_bytes()
    except OSError:
        return False


def _system_loader() -> Path:
    """The file that a program gets by the loader's usual name. Loading it loads no driver."""
    try:
        handle = ctypes.c_void_p(ctypes.CDLL(_LOADER)._handle)
    except OSError:
        return _CUDA_LOADER
    link_map = ctypes.POINTER(ctypes.c_char_p)()  # an address, then the file's name
    ctypes.CDLL(None).dlinfo(handle, _RTLD_DI_LINKMAP, ctypes.byref(link_map))
    return Path(os.fsdecode(link_map[1]))


def _first_environment() -> dict[str, str]:
    text = os.fsdecode(Path("/proc/self/environ").read_bytes())
    pairs = (item.partition("=") for item in text.split("\0"))
    return {name: value for name, _, value in pairs if name}


def _joined(*paths: str | None) -> str:
    return ":".join(filter(None, paths))
