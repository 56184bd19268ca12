"""Devices are told apart by what they are, and not by their driver's version."""

from dataclasses import replace

import pytest

import autotune
from autotune.cache import store
from autotune.cache.entry import traits_of
from autotune.device_names import lasting_name
from autotune.opencl.devices import describe
from tests.report.support import table
from tests.support import CARD, DOUBLE, entry

RADEON = "AMD Radeon RX {} (navi21, LLVM {}, DRM 3.{}, 6.{}.0-13-amd64)"


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("pthread-skylake-avx512-AMD EPYC", "cpu-znver4-AMD EPYC", True),
        ("pthread-haswell-Intel(R) Xeon(R) E5-2680", "pthread-haswell-Intel(R) Xeon(R) E5-2690", False),
        ("basic-haswell-Intel(R) Core(TM)", "pthread-haswell-Intel(R) Core(TM)", False),
        ("llvmpipe (LLVM 15.0.6, 256 bits)", "llvmpipe (LLVM 19.1.7, 256 bits)", True),
        ("llvmpipe (LLVM 15.0.6, 256 bits)", "llvmpipe (LLVM 15.0.6, 128 bits)", False),
        (RADEON.format(6800, "15.0.6", 49, 1), RADEON.format(6800, "17.0.1", 54, 5), True),
        (RADEON.format(6800, "15.0.6", 49, 1), RADEON.format(6900, "15.0.6", 49, 1), False),
        ("Adreno (6.2)", "Adreno (6.4)", False),
    ],
)  # fmt: skip
def test_only_versions_are_left_out_of_a_name(one, other, same):
    assert (lasting_name(one) == lasting_name(other)) == same


@pytest.mark.parametrize("difference", [{"board": "RX 6900"}, {"compute_units": 80}])
def test_one_name_for_two_cards_gives_each_its_own_entry(difference):
    cards = {"4": (card := replace(CARD, board="RX 6800")), "2": replace(card, **difference)}
    for size, each in cards.items():
        made = entry((8,), f"{size}:1.00", traits=traits_of(each))
        store.add(store.DeviceCache(each.name, each.platform, [made]))
    cache = store.read(*store.cache_files())
    for size, each in cards.items():
        assert [e.variants[0].right for e in cache.own_entries(each)] == [f"{size}:1.00"]


def test_entries_outlast_a_version_in_the_name(source, device):
    info, kernel = describe(device), source(DOUBLE)
    renamed = {"pthread": "cpu", "cpu": "pthread"}.get(info.name.partition("-")[0])
    if not renamed:
        pytest.skip("needs PoCL's names")
    made = entry((48,), "6:1.00", code=kernel.read().digest, driver="old", traits=traits_of(info))
    store.add(store.DeviceCache(f"{renamed}-{info.name.partition('-')[2]}", info.platform, [made]))
    launch = autotune.best_launch(kernel, 48, device)
    assert (launch.local_size, launch.origin) == ((6,), "inferred")


def test_compare_tells_devices_apart_in_the_same_way():
    times = {"default": 20, "64": 10}
    result = autotune.compare(*(table("gfx1030", times, compute_units=n) for n in (60, 80)))
    assert result.winners["device"].tolist() == [f"gfx1030 ({n} compute units)" for n in (60, 80)]
    names = [f"llvmpipe (LLVM {version}.0.1, 256 bits)" for version in (15, 19)]
    result = autotune.compare(*(table(name, times) for name in names))
    assert result.winners["device"].tolist() == names[1:] and len(result.verdicts) == 1
