import shutil
import subprocess

import pytest

import autotune
from autotune.cache.entry import Variant
from tests.cache.support import HOSTILE, add
from tests.support import DOUBLE, answer, aware, build, dispute, entry, put

HOST = r"""
#include <stdio.h>
#include <stdlib.h>
#include "sizes.h"
#include "sizes.h"
int main(int count, char **words) {
    size_t global[3], local[3];
    for (int axis = 0; axis < count - 3; axis++) global[axis] = strtoull(words[3 + axis], 0, 10);
    int found = autotune_local_size(words[1], words[2], count - 3, global, local);
    if (found == AUTOTUNE_NO_SAFE_SIZE) return printf(local[0] > 1 << 16 ? "unsafe" : "legal") < 0;
    if (found)
        for (int axis = 0; axis < count - 3; axis++) printf("%zu ", local[axis]);
    return 0;
}
"""


@pytest.fixture
def c_lookup(cli, tmp_path):
    if not shutil.which("cc"):
        pytest.skip("no C compiler")

    def compile_header(*flags):
        notes = cli("cache", "header", "sizes.h", *flags).stderr
        (tmp_path / "host.c").write_text(HOST)
        strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
        subprocess.run(["cc", *strict, "host.c", "-o", "host"], cwd=tmp_path, check=True)

        def ask(device, kernel, size):
            words = subprocess.check_output(
                [tmp_path / "host", device, kernel, *map(str, size)]
            ).split()
            return "unsafe" if words == [b"unsafe"] else tuple(map(int, words)) or None

        return ask, notes

    return compile_header


def test_the_c_header_with_hostile_names_and_with_none(c_lookup):
    assert c_lookup()[0]("", "", (1,)) is None
    for number, name in enumerate(HOSTILE):
        add(entry((840, 2**40), f"{number + 1}x2:1.00"), device=name)
    ask, _ = c_lookup()
    for number, name in enumerate(HOSTILE):
        assert ask(f" {name}  ", "twice", (840, 2**40)) == (number + 1, 2)
        assert ask(name + "c", "twice", (840, 2**40)) is ask(name, "twice", (840,)) is None


def test_the_c_header_answers_as_python_does(c_lookup, device):
    kernel = build(device, DOUBLE, "twice")
    entries = [entry((8 * n,), f"{n}:1.00 8:2.00") for n in range(1, 20)]
    entries += [
        entry((7, 9), "4x4:1.00@8x12 7x3:2.00"),
        entry((11, 11), "1x1:9.00", default_wins=True),
    ]
    put(kernel, device, *entries)
    ask, _ = c_lookup()
    for made in entries:
        assert ask(device.name, "twice", made.global_size) == autotune.best_local_size(
            kernel, made.global_size
        )
    assert ask(device.name, "twice", (1000,)) is None


def test_the_c_header_leaves_out_a_name_with_two_sources(c_lookup):
    add(first := entry((8,), "4:1.00"), entry((8,), "2:1.00", code="edited"))
    ask, notes = c_lookup()
    assert ask("card", "twice", (8,)) is None and first.id in notes
    assert c_lookup("--only", first.id)[0]("card", "twice", (8,)) == (4,)


def test_the_c_header_holds_only_the_newest_drivers_sizes(c_lookup):
    add(entry((8,), "4:1.00", driver="1", tuned_at="1"))
    add(entry((16,), "2:1.00", driver="2", tuned_at="2"))
    ask, _ = c_lookup()
    assert (ask("card", "twice", (8,)), ask("card", "twice", (16,))) == (None, (2,))


def test_the_c_header_never_leads_to_null_for_a_group_aware_kernel(c_lookup):
    entries = [
        aware((64, 8), "64x2:1.00 16x4:2.00 2x2:9.00", wrong="32x1"),
        aware((32, 8), "32x1:1.00 16x4:2.00"),
        dispute((128, 8), "128x1 4x1"),
    ]
    add(*entries)
    add(aware((8,), "", kernel="tiled", code="other", variants=[Variant({"T": "4"}, "4:1.00")]))
    ask, _ = c_lookup()
    for whole in [(64, 8), (32, 8), (128, 8), (64, 6), (128, 6), (256, 4), (7, 7), (64,)]:
        assert ask("card", "twice", whole) == answer(whole, *entries)[0], whole
    assert ask("card", "twice", (64, 6)) == (64, 2)
    assert ask("renamed", "twice", (64, 8)) == ask("card", "tiled", (8,)) == "unsafe"
    assert ask("renamed", "tiled", (8,)) is None
