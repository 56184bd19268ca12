import json
import shutil
from pathlib import Path

import pytest

import autotune
from autotune.cache import store
from autotune.cache.entry import Variant
from autotune.opencl.devices import describe
from tests.support import DOUBLE, TREE, answer, entry

VERSION_1 = Path(__file__).with_name("cache-v1.json")


def test_a_version_1_cache_opens_whole():
    cache = store.read_whole(VERSION_1)
    plain, tied = cache.entries
    assert (cache.device, plain.kernel, plain.pad) == ("Example GPU", "blur", [True, True])
    assert plain.variants[0].seen == [
        ((32, 4), 21.1, None),
        ((64, 2), 21.35, None),
        ((7, 9), 40.5, (1925, 1080)),
    ]
    assert tied.variants == [
        Variant({"BLOCK": "128"}, "128:52.80", ""),
        Variant({"BLOCK": "100"}, "", "100"),
    ]
    assert answer((1920, 1080), plain) == ((32, 4), "measured")
    assert answer((1024000,), tied, macros={"BLOCK": "128"})[0] == (128,)
    assert answer((200,), tied, macros={"BLOCK": "100"})[0] == "unsafe"


def test_writing_to_it_keeps_every_entry(cache_dir):
    old = store.read(VERSION_1)
    cache_dir.mkdir()
    shutil.copy(VERSION_1, path := cache_dir / old.file_name)
    store.add(old._replace(entries=[entry((8,), "4:1.00")]))
    assert json.loads(path.read_text())["version"] == 2
    assert store.read_whole(path).entries[:2] == old.entries


@pytest.mark.parametrize("text", [DOUBLE, TREE], ids=["blind", "group-aware"])
def test_its_entries_claim_no_more_than_they_saw(source, device, cache_dir, text):
    """Whatever `uses_groups` says, the source is read again."""
    kernel, info, data = source(text), describe(device), json.loads(VERSION_1.read_text())
    seen = {"global_size": [64], "pad": [False], "uses_groups": text == DOUBLE}
    seen["builds"] = [{"macros": {}, "right": "64:1.00 16:2.00", "wrong": ""}]
    data["entries"] = [
        data["entries"][0] | seen | {"code": kernel.read().digest, "driver": info.driver}
    ]
    data |= {"device": info.name, "platform": info.platform}
    cache_dir.mkdir()
    (cache_dir / store.DeviceCache(info.name, info.platform).file_name).write_text(json.dumps(data))
    assert autotune.best_local_size(kernel, 64, device) == (64,)
    if text == DOUBLE:
        assert autotune.best_local_size(kernel, 63, device)
        return
    with pytest.raises(autotune.NoSafeSizeError):
        autotune.best_local_size(kernel, 128, device)
