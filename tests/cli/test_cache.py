import json

from autotune.cache import store
from tests.support import entry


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
