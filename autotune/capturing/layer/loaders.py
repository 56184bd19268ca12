"""The environment that gets the layer into a program, whichever OpenCL loader it has."""

import contextlib
import ctypes
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from autotune.capturing.layer import app_caches
from autotune.errors import AutotuneError

LIBRARY = Path(__file__).with_name("layer.so")

_LOADER = "libOpenCL.so.1"
_CUDA_LOADER = Path("/usr/local/cuda/lib64", _LOADER)
_DISPATCH_SIZES = {"OpenCL 3": 148, "OpenCL 2.1": 139, "OpenCL 2": 137, "OpenCL 1.2": 109}
_RTLD_DI_LINKMAP = 2
_DRIVER_SETTING = re.compile(
    "OCL_ICD_|OPENCL_VENDOR|POCL_|CL_CONFIG_|RUSTICL_|LP_CL|.*_VISIBLE_DEVICES"
)


def environment(address: str) -> dict[str, str]:
    """For the program: the one that we were started with, as imports change ours."""
    if not LIBRARY.is_file():
        raise AutotuneError(
            "`autotune run` needs the layer that is compiled when the package is "
            "installed. Install the package again (pip install .)."
        )
    variables = app_caches.environment() | _first_environment(os.getpid())
    variables["AUTOTUNE_LAYER"] = address
    # The first layer is the nearest to the drivers, so any others see launches as written.
    variables["OPENCL_LAYERS"] = _joined(str(LIBRARY), variables.get("OPENCL_LAYERS"))
    drivers = os.environ.get("OCL_ICD_FILENAMES")  # ours may name the `cpu` extra's runtime
    # Some programs set this variable only if it is unset, so it stays so where it can.
    if drivers is not None or any(map(_ignores_layers, [_system_loader(), _CUDA_LOADER])):
        variables["OCL_ICD_FILENAMES"] = _joined(drivers, str(LIBRARY))
    return variables


def driver_settings(variables: Sequence[str], process: int) -> dict[str, str]:
    """Those of a process's NAME=VALUE that choose its drivers and devices."""
    pairs = (variable.partition("=") for variable in variables)
    settings = {name: value for name, _, value in pairs if _DRIVER_SETTING.match(name)}
    if (drivers := settings.get("OCL_ICD_FILENAMES")) is not None:
        first = _first_environment(process).get("OCL_ICD_FILENAMES", "")
        paths = (first if first.startswith(f"{drivers}:") else drivers).split(":")
        settings["OCL_ICD_FILENAMES"] = _joined(*(path for path in paths if path != str(LIBRARY)))
    return settings


def drivers_to_patch(loader: Path, settings: Mapping[str, str]) -> list[str]:
    """All that this loader will load, if it ignores layers."""
    if not _ignores_layers(loader):
        return []
    drivers = settings.get("OCL_ICD_FILENAMES", "").split(":")
    for file in sorted(Path(settings.get("OCL_ICD_VENDORS", "/etc/OpenCL/vendors")).glob("*.icd")):
        with contextlib.suppress(OSError):
            drivers.append(os.fsdecode(file.read_bytes()).strip())
    return list(filter(None, dict.fromkeys(drivers)))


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


def _first_environment(process: int) -> dict[str, str]:
    """As it was started. The CUDA toolkit's loader cuts a list of paths apart while it reads it."""
    text = os.fsdecode(Path(f"/proc/{process}/environ").read_bytes())
    mended = re.sub(r"\0(?=[^\0=]+\0)", ":", text)
    pairs = (item.partition("=") for item in mended.split("\0"))
    return {name: value for name, _, value in pairs if name}


def _joined(*paths: str | None) -> str:
    return ":".join(filter(None, paths))
