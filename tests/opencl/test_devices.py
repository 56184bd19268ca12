from dataclasses import replace
from types import SimpleNamespace

import pyopencl as cl

from autotune.opencl import devices
from autotune.tuning.devices import group_by_hardware
from tests.support import CARD


def test_a_platform_listed_twice_counts_once_but_two_cards_are_two(monkeypatch):
    def card():
        return SimpleNamespace(
            name="Card/1 (R) \0", platform=SimpleNamespace(name="P"), driver_version="1", type=cl.device_type.GPU,
            max_compute_units=1, max_work_item_sizes=[8, 8, 8], max_work_group_size=8, local_mem_size=1,
            global_mem_size=1, max_mem_alloc_size=1, host_unified_memory=0, extensions="",
        )  # fmt: skip

    monkeypatch.setattr(
        devices, "_devices_by_platform", lambda: [[card(), card()], [card(), card()]]
    )
    found = list(devices.list_devices())
    assert [(device.name, device.twin) for device in found] == [
        ("Card/1 (R)", 0),
        ("Card/1 (R)", 1),
    ]
    apart = [replace(device, bus=str(device.twin)) for device in found]
    assert group_by_hardware(apart) == [apart[:1], apart[1:]]


def test_one_card_under_two_platforms_is_never_timed_twice_at_once():
    card, other = replace(CARD, bus="3"), replace(CARD, bus="4")
    again = replace(card, platform="another")
    assert group_by_hardware([card, other, again]) == [[card, again], [other]]
    anywhere = replace(again, bus="")
    assert group_by_hardware([card, other, anywhere]) == [[card, other, anywhere]]
