"""Lookups for code that meets machines it has never seen."""

import json
from dataclasses import replace

import pytest

import autotune
from autotune.cache import store
from autotune.opencl.devices import describe
from autotune.opencl.origin import code_of
from tests.support import DOUBLE, TREE, answer, aware, build, entry, put


@pytest.fixture
def kernel(device):
    return build(device, DOUBLE, "twice")


def put_on(kernel, name, made, platform="Other", folder=None, **traits):
    made = replace(made, code=code_of(kernel).digest, traits={"compute_units": 4} | traits)
    store.add(store.DeviceCache(name, platform, [made]), folder=folder)


@pytest.mark.needs("large groups")
def test_a_default_stands_in_only_where_the_cache_has_no_answer(kernel, device):
    assert autotune.best_local_size(kernel, 128, default=(64,)) == (64,)
    assert autotune.best_local_size(kernel, 128, default=[32]) == (32,)
    assert (
        autotune.best_local_size(kernel, 128)
        is autotune.best_local_size(kernel, 100, default=64)
        is None
    )
    put(kernel, device, entry((128,), "8:1.00"))
    assert autotune.best_local_size(kernel, 128, default=(64,)) == (8,)
    assert autotune.best_launch(kernel, 1 << 20, default=(64,)) == autotune.Launch(
        (64,), (1 << 20,)
    )


def test_a_default_is_never_one_that_is_illegal_or_known_to_be_wrong(device):
    tree = build(device, TREE, "tree")
    with pytest.raises(autotune.NoSafeSizeError, match="64 does not divide"):
        autotune.best_local_size(tree, 100, default=(64,))
    put(tree, device, aware((200,), "8:1.00", wrong="50"))
    assert autotune.best_local_size(tree, 100, default=(4,)) == (4,)
    with pytest.raises(autotune.NoSafeSizeError):
        autotune.best_local_size(tree, 100, default=(50,))


def test_a_librarys_cache_hides_no_other(kernel, device, tmp_path):
    info, ours, theirs = describe(device), tmp_path / "ours", tmp_path / "theirs"
    for folder, whole, size in [(ours, 24, 2), (ours, 1 << 20, 4), (theirs, 24, 3)]:
        put_on(
            kernel,
            info.name,
            entry((whole,), f"{size}:1.00", driver=info.driver),
            info.platform,
            folder,
            compute_units=info.compute_units,
        )

    def sizes(whole):
        return [autotune.best_local_size(kernel, whole, cache=c) for c in (ours, str(theirs), None)]

    assert sizes(24) == [(2,), (3,), None]
    put(kernel, device, entry((24,), "8:1.00"))
    assert sizes(24) == [(8,)] * 3 and sizes(1 << 20) == [(4,), None, None]


def test_a_size_is_borrowed_from_the_most_similar_device(kernel, device):
    info = describe(device)
    put_on(kernel, "Another type", entry((24,), "2:1.00"), type="accelerator")
    assert autotune.best_launch(kernel, 24).origin == "default"
    put_on(kernel, "Far", entry((24,), "3:1.00"), type=info.type)
    put_on(kernel, f"{info.name} II", entry((24,), "4:1.00"), info.platform, type=info.type)
    assert autotune.best_launch(kernel, 24) == autotune.Launch((4,), (24,), origin="borrowed")
    put(kernel, device, entry((24,), "8:1.00"))
    assert autotune.best_launch(kernel, 24) == autotune.Launch((8,), (24,), origin="measured")


@pytest.mark.parametrize("made", [aware((24,), "3:1.00"), entry((1 << 20,), "1048576:1.00 8:2.00")])
def test_nothing_group_aware_or_illegal_is_borrowed(kernel, device, made):
    put_on(kernel, "Far", made, type=describe(device).type)
    assert autotune.best_local_size(kernel, made.global_size) in (None, (8,))


def test_far_from_all_evidence_the_driver_chooses():
    tuned = entry((256,), "4:1.00 64:3.00 256:4.00", default_us=4.0)
    assert answer((512,), tuned)[1] == "inferred" and answer((8192,), tuned) == (None, "default")


def test_a_source_from_text_is_the_kernel_that_pyopencl_builds(device):
    text = autotune.Source.from_text(DOUBLE, options="-DA=1")
    put(
        build(device, DOUBLE, "twice", ["-D", "A=1"]),
        device,
        entry((24,), "3:1.00", macros={"A": "1"}),
    )
    assert autotune.best_local_size(text, 24, device) == (3,)
    with pytest.raises(autotune.ProblemError, match="twice, tree"):
        autotune.Source.from_text(DOUBLE + TREE).read()


def test_a_size_set_by_hand(cli, source, device):
    tree = source(TREE)
    put(tree, device, aware((200,), "8:1.00", wrong="50"))
    command = ["cache", "set", tree.path, "--global", "200", "--local"]
    assert "7 does not divide" in cli(*command, "7", status=1).stderr
    assert "saw it go wrong" in cli(*command, "50", status=1).stderr
    cli(*command, "2")
    cli(*command, "4")
    assert autotune.best_launch(tree, 200, device) == autotune.Launch((4,), (200,), origin="manual")
    rows = json.loads(cli("cache", "list", "--json").stdout)
    assert [(row["local_size"], row["manual"]) for row in rows] == [([8], False), ([4], True)]
    assert "4 (by hand)" in cli("cache", "list").stdout
    put(tree, device, aware((400,), "8:1.00", wrong="4"))
    assert autotune.best_local_size(tree, 200, device) == (8,)


def test_a_size_set_by_hand_never_stands_in_for_a_grid(cli, source, device):
    tree = source(TREE)
    command = ["cache", "set", tree.path, "--global", "200", "--local", "4"]
    cli(*command)
    put(tree, device, aware((200,), "8:1.00@64", grid=True, follows_size=True))
    assert autotune.best_launch(tree, 200, device).global_size == (64,)
    assert "macros or a grid" in cli(*command, status=1).stderr
