"""The machine's devices: whether their drivers work, and which can be tuned side by side."""

import threading
from collections.abc import Callable, Sequence

from autotune.errors import DeviceError
from autotune.opencl.devices import DeviceInfo
from autotune.worker.client import WorkerLost
from autotune.worker.pool import lease
from autotune.worker.requests import CheckDriver, ListDevices


def driver_faults(device: DeviceInfo) -> list[str]:
    """The test runs in a worker, so a driver that crashes is one more fault."""
    with lease() as worker:
        try:
            worker.open(device)
            return worker.ask(CheckDriver())
        except DeviceError as error:
            return [error.reason if isinstance(error, WorkerLost) else str(error)]


def find_device(choice: str | None) -> DeviceInfo:
    with lease() as worker:
        return worker.open(choice)


def is_all(choice: str | None) -> bool:
    return (choice or "").lower() == "all"


def choose_devices(choice: str | None) -> list[list[DeviceInfo]]:
    """Groups that share no hardware. Within a group, devices must take turns."""
    if not is_all(choice):
        return [[find_device(choice)]]
    with lease() as worker:
        return group_by_hardware(worker.ask(ListDevices()))


def group_by_hardware(devices: Sequence[DeviceInfo]) -> list[list[DeviceInfo]]:
    """Only a card with a bus of its own is known to share nothing with the host. A card whose bus
    is unknown may be any of the others, under another platform.
    """
    if any(device.type in ("gpu", "accelerator") and not device.bus for device in devices):
        return [list(devices)]
    groups: dict[str, list[DeviceInfo]] = {}
    for device in devices:
        groups.setdefault(device.bus, []).append(device)
    return list(groups.values())


def side_by_side(
    groups: Sequence[Sequence[DeviceInfo]], work: Callable[[DeviceInfo], None]
) -> None:
    """Threads suffice, as each device's launches run in a worker process of its own."""
    errors: list[BaseException] = []

    def take_turns(group: Sequence[DeviceInfo]) -> None:
        for device in group:
            work(device)

    def in_thread(group: Sequence[DeviceInfo]) -> None:
        try:
            take_turns(group)
        except BaseException as error:
            errors.append(error)

    # Daemons, so that Ctrl-C in this thread ends them all; their journals keep what is done.
    threads = [threading.Thread(target=in_thread, args=[g], daemon=True) for g in groups[1:]]
    for thread in threads:
        thread.start()
    take_turns(groups[0])
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]
