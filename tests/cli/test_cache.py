import json

import pytest

from autotune.cache import store
from tests.support import dispute, entry


def add(*entries, device="card", **how):
    store.add(store.DeviceCache(device, "platform", entries), **how)


def stored(folder=None):
    return [e for path in store.cache_files(folder) for e in store.read_whole(path).entries]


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


def test_the_list_shows_only_sizes_that_are_still_trusted(cli):
    add(entry((8,), "4:1.00 2:2.00"), entry((4,), "4:1.00"), dispute((6,), "2 3", arguments="b"))
    add(entry((16,), "2:1.00", wrong="4"), device="another")
    rows = {row["global_size"][0]: row for row in json.loads(cli("cache", "list", "--json").stdout)}
    assert (rows[8]["local_size"], rows[4]["safe"], rows[16]["wrong"]) == ([2], False, [[4]])
    assert "none: sizes disagreed" in cli("cache", "list").stdout


def test_removing_all_takes_the_journals_too(cli, cache_dir):
    add(entry((8,), "4:1.00"))
    (cache_dir / "journals").mkdir()
    (journal := cache_dir / "journals" / "unfinished").touch()
    cli("cache", "remove", "twice")
    assert journal.exists()
    cli("cache", "remove", "--all")
    assert not journal.exists()


@pytest.mark.parametrize("command", [["list"], ["remove", "--all"], ["header", "sizes.h"]])
def test_an_error_in_one_file_shows_in_the_exit_status(cli, cache_dir, command):
    add(entry((8,), "4:1.00"))
    (cache_dir / "bad.json").write_text("{")
    assert "bad.json is damaged" in cli("cache", *command, status=1).stderr


def test_a_device_is_removed_by_the_label_that_the_list_gives_it(cli):
    for name, units in [("pthread-x-Card", 1), ("cpu-y-Card", 1), ("cpu-y-Card", 2)]:
        add(entry((8,), "4:1.00", traits={"compute_units": units}), device=name)
    cli("cache", "remove", "--all", "--device", "cpu-y-Card (1 compute units)")
    assert [each.traits for each in stored()] == [{"compute_units": 2}]
