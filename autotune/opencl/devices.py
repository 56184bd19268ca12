"""Finding devices, and what they report."""

import sys
from dataclasses import dataclass, replace

import pyopencl as cl

from autotune.errors import DeviceError, UnusableDevice
from autotune.sizes import Size
from autotune.space.limits import Limits
from autotune.worker import system


@dataclass(frozen=True)
class DeviceInfo:
    name: str
    platform: str
    driver: str
    type: str
    compute_units: int
    axis_limits: Size
    group_limit: int
    local_bytes: int
    global_bytes: int
    buffer_bytes: int  # the largest single allocation
    bus: str = ""  # the PCI bus of a card that has its own memory
    twin: int = 0  # its place among the devices that have the same name, platform and driver
    board: str = ""  # the card's own name, where the device has that of its instruction set

    @property
    def limits(self) -> Limits:
        """What holds for any kernel."""
        return Limits(self.axis_limits, self.group_limit, self.group_limit, self.local_bytes)


DeviceChoice = cl.Device | DeviceInfo | int | str | None


def describe(device: cl.Device, twin: int = 0) -> DeviceInfo:
    kinds = [k for k in ("CPU", "GPU", "ACCELERATOR") if device.type & getattr(cl.device_type, k)]
    return DeviceInfo(
        name=_clean(device.name),
        platform=_clean(device.platform.name),
        driver=_clean(device.driver_version),
        type=kinds[0].lower() if kinds else "other",  # a simulator claims every type
        compute_units=device.max_compute_units,
        axis_limits=tuple(device.max_work_item_sizes[:3]),
        group_limit=device.max_work_group_size,
        local_bytes=device.local_mem_size,
        global_bytes=device.global_mem_size,
        buffer_bytes=device.max_mem_alloc_size,
        bus=_bus_address(device),
        twin=twin,
        board=_board_name(device),
    )


def make_context(device: cl.Device) -> cl.Context:
    try:
        return cl.Context([device])
    except cl.Error as error:
        remedy = "See whether another program holds it, or name another device."
        if "Intel" in device.platform.name and " " in sys.prefix and system.INTEL_RUNTIME.exists():
            remedy = (
                "Intel's CPU runtime does not start from a path with a space in it. "
                "Make the Python environment elsewhere (make VENV=FOLDER)."
            )
        raise UnusableDevice(f"Cannot use {_clean(device.name)}: {error}. {remedy}") from None


def read_limits(kernel: cl.Kernel, device: cl.Device) -> Limits:
    """The local memory figure holds only while no `__local` argument has been set."""
    info = cl.kernel_work_group_info
    required = tuple(kernel.get_work_group_info(info.COMPILE_WORK_GROUP_SIZE, device))
    return replace(
        describe(device).limits.requiring(required if any(required) else None),
        kernel_group=kernel.get_work_group_info(info.WORK_GROUP_SIZE, device),
        kernel_local_bytes=kernel.get_work_group_info(info.LOCAL_MEM_SIZE, device),
        multiple=kernel.get_work_group_info(info.PREFERRED_WORK_GROUP_SIZE_MULTIPLE, device) or 1,
    )


def limits_in_use(kernel: cl.Kernel, device: cl.Device) -> Limits:
    """Of a program's kernel, whose local memory figure includes whatever arguments are set."""
    return replace(read_limits(kernel, device), kernel_local_bytes=0)


def list_devices() -> dict[DeviceInfo, cl.Device]:
    """Every device once, even where its platform is registered twice."""
    found: dict[DeviceInfo, cl.Device] = {}
    for devices in _devices_by_platform():
        names = [device.name for device in devices]
        for place, device in enumerate(devices):
            found.setdefault(describe(device, twin=names[:place].count(device.name)), device)
    if not found:
        raise DeviceError(f"No OpenCL device was found. {_installation_advice()}")
    return found


def portable(choice: DeviceChoice) -> DeviceInfo | int | str | None:
    """The same choice in a form that another process can resolve."""
    if not isinstance(choice, cl.Device):
        return choice
    same = [device for device in choice.platform.get_devices() if device.name == choice.name]
    return describe(choice, same.index(choice) if choice in same else 0)


def select(choice: DeviceChoice, pyopencl_ctx: str | None) -> tuple[DeviceInfo, cl.Device]:
    devices = list_devices()
    if choice is None and pyopencl_ctx:
        try:
            choice = cl.choose_devices(interactive=False, answers=pyopencl_ctx.split(":"))[0]
        except (cl.Error, RuntimeError):
            raise _no_match(f"PYOPENCL_CTX={pyopencl_ctx}", list(devices)) from None
    info = match(portable(choice), list(devices))
    return info, devices[info]


def match(choice: DeviceInfo | int | str | None, devices: list[DeviceInfo]) -> DeviceInfo:
    if choice is None:
        return next((device for device in devices if device.type == "gpu"), devices[0])
    if isinstance(choice, DeviceInfo):
        wanted = (choice.name, choice.platform, choice.twin)
        found = [d for d in devices if (d.name, d.platform, d.twin) == wanted]
        found.sort(key=lambda device: device.driver != choice.driver)
    else:
        text = str(choice).strip().lower()
        found = [device for index, device in enumerate(devices) if text == str(index)]
        if not found and isinstance(choice, str) and not (text.isdigit() and len(text) < 3):
            found = [d for d in devices if text == d.name.lower()] or [
                d for d in devices if text in _searchable(d)
            ]
    if not found:
        raise _no_match(repr(getattr(choice, "name", choice)), devices)
    return found[0]


def _searchable(device: DeviceInfo) -> str:
    short = "pocl" if device.platform == "Portable Computing Language" else ""
    return f"{device.name}\n{device.board}\n{device.platform}\n{device.type}\n{short}".lower()


def _no_match(asked: str, devices: list[DeviceInfo]) -> DeviceError:
    lines = [f"  {index}: {d.name} ({d.platform})" for index, d in enumerate(devices)]
    if system.INTEL_RUNTIME.exists() and not any("Intel" in device.platform for device in devices):
        lines.append(_installation_advice())
    return DeviceError(
        f"No device matches {asked}. Give the index or part of the name of one of these:\n"
        + "\n".join(lines)
    )


def _devices_by_platform() -> list[list[cl.Device]]:
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        return []
    result = []
    for platform in platforms:
        try:
            result.append(list(platform.get_devices()))
        except cl.Error:  # a driver whose hardware is absent
            continue
    return result


def _installation_advice() -> str:
    if system.INTEL_RUNTIME.exists():
        return f"For Intel's CPU runtime, {system.HOW_TO_REGISTER}."
    return (
        "Install your GPU's driver or a CPU runtime: the system package pocl-opencl-icd, "
        "or on x86-64 this package's extra `cpu` (pip install '.[cpu]' in a clone)."
    )


def _board_name(device: cl.Device) -> str:
    try:
        is_amd = "cl_amd_device_attribute_query" in device.extensions
        return _clean(device.board_name_amd) if is_amd else ""
    except cl.Error:
        return ""


def _bus_address(device: cl.Device) -> str:
    """Only the bus, on which all drivers agree."""
    try:
        if device.host_unified_memory:
            return ""
        if "cl_nv_device_attribute_query" in device.extensions:
            return str(device.pci_bus_id_nv)
        if "cl_amd_device_attribute_query" in device.extensions:
            return str(device.topology_amd.bus % 256)
    except (cl.Error, AttributeError):
        pass
    return ""


def _clean(text: str) -> str:
    return text.replace("\0", "").strip()
