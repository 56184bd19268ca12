import json
import shutil
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import autotune
from autotune.cache import store
from autotune.cache.entry import Build
from tests.support import DOUBLE, build, entry, put

HOSTILE = [
    'a"b\\',
    "*/ ??/ #error\n",
    "Intel(R) UHD Graphics 630",
    "../x/y",
    "%s%n é\t1",
    "a",
    "ab",
    "$rows",
]


def add(*entries, device="card", **how):
    store.add(store.DeviceCache(device, "platform", entries), **how)


def stored(folder=None):
    return [e for path in store.cache_files(folder) for e in store.read_whole(path).entries]


def test_every_device_name_gets_a_file_of_its_own_inside_the_folder(cache_dir):
    for name in HOSTILE:
        add(entry((8,), "4:1.00"), device=name)
    assert sorted(store.read(path).device for path in cache_dir.glob("*.json")) == sorted(HOSTILE)


def test_a_later_run_does_not_forget_a_wrong_size():
    add(entry((8,), "4:1.00", wrong="2 8"))
    add(entry((8,), "8:1.00 4:2.00"))
    (kept,) = stored()
    assert (kept.builds[0], kept.restricted) == (Build({}, "8:1.00 4:2.00", "2"), True)


def test_a_partial_run_that_finds_the_winner_wrong_unseats_it():
    add(entry((8,), "8:1.00 4:2.00"))
    add(entry((8,), "1:9.00", wrong="8", complete=False))
    assert stored()[0].winner.local_size == (4,)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(1, 4), st.integers(0, 9)), min_size=1, unique=True))
def test_merging_in_any_order_keeps_the_newest_of_each(tmp_path, runs):
    shutil.rmtree(folder := tmp_path / "merged", ignore_errors=True)
    for size, day in runs:
        add(entry((size,), "1:1.00", tuned_at=str(day)), newest_wins=True, folder=folder)
    assert {e.global_size[0]: int(e.tuned_at) for e in stored(folder)} == dict(sorted(runs))


def test_merge_list_and_remove(cli, tmp_path):
    add(entry((8,), "4:1.00"))
    add(
        entry((16,), "4:1.00"),
        entry((8,), "2:1.00", code="other", kernel="blur"),
        folder=tmp_path / "a",
    )
    add(entry((8,), "8:1.00"), device="another", folder=tmp_path / "b")
    (tmp_path / "bad.json").write_text("{")
    assert "bad.json is damaged" in cli("cache", "merge", "a", "bad.json", status=1).stderr
    assert len(stored()) == 1
    cli("cache", "merge", "a", "b")
    assert len(json.loads(cli("cache", "list", "--json").stdout)) == 4
    assert "--all" in cli("cache", "remove", status=1).stderr
    cli("cache", "remove", "twice", "--device", "card", "--global", "8")
    listing = cli("cache", "list").stdout
    assert (listing.count("twice"), listing.count("blur")) == (2, 1)


HOST = r"""
#include <stdio.h>
#include <stdlib.h>
#include "sizes.h"
#include "sizes.h"
int main(int count, char **words) {
    size_t global[3], local[3];
    for (int axis = 0; axis < count - 3; axis++) global[axis] = strtoull(words[3 + axis], 0, 10);
    if (autotune_local_size(words[1], words[2], count - 3, global, local))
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
            return tuple(map(int, words)) or None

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


def test_merging_keeps_the_wrong_sizes_of_both():
    older = [Build({"T": "1"}, "4:1.00", "8"), Build({"T": "2"}, "", "2")]
    add(entry((8,), "", builds=older, restricted=True, tuned_at="1"))
    add(
        entry((8,), "", builds=[Build({"T": "1"}, "8:1.00 4:2.00", "")], tuned_at="2"),
        newest_wins=True,
    )
    (kept,) = stored()
    assert kept.builds == [Build({"T": "1"}, "4:2.00", "8"), older[1]] and kept.restricted


def test_the_c_header_holds_only_the_newest_drivers_sizes(c_lookup):
    add(entry((8,), "4:1.00", driver="1", tuned_at="1"))
    add(entry((16,), "2:1.00", driver="2", tuned_at="2"))
    ask, _ = c_lookup()
    assert (ask("card", "twice", (8,)), ask("card", "twice", (16,))) == (None, (2,))
