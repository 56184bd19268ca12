import gc
import math
import random
import shutil
import textwrap
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest

import autotune
from autotune import best_launch, best_local_size
from autotune.cache import lookup, store
from autotune.cache.entry import Build
from autotune.cache.launches import Launches
from autotune.cache.table import Table
from autotune.limits import Limits
from autotune.opencl.devices import DeviceInfo
from autotune.sizes import format_size
from tests.support import DOUBLE, TREE, build, doubling, entry, put, summing

CARD = DeviceInfo("card", "platform", "1.0", "gpu", 16, (1024, 1024, 64), 1024, 49152, 1, 1)
LIMITS = replace(CARD.limits, kernel_group=256, multiple=32)


def answer(global_size, *entries, limits=LIMITS):
    return Table(entries, {}, CARD, limits).local_size(global_size)


def test_a_kernel_tuned_from_the_shell_is_found_by_a_program(cli, tmp_path, runtime):
    (tmp_path / "scale.h").write_text("#define SCALE 2\n")
    text = '// café\n#include "scale.h"\n' + DOUBLE
    (tmp_path / "k.cl").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    flags = ["--global=12", "--arg=float[N]", "--arg=float[N]=0", "-DA", "-DB=2", "--json"]
    winner = cli("tune", "k.cl", "--device", runtime.name, *flags).stdout
    for _ in range(2):  # the second build comes from pyopencl's binary cache
        kernel = build(runtime, text, "twice", ["-D B=2", "-I", str(tmp_path), "-DA=1"])
        gc.collect()
        assert f'"local_size": {list(best_local_size(kernel, (12,)))}, "launch_size"' in winner
    assert best_local_size(build(runtime, text, "twice", [f"-I{tmp_path}", "-DB=2"]), (12,)) is None


def test_a_kernel_built_before_the_import_is_found_too(python, source, tune):
    winner = tune(doubling(source(DOUBLE, options="-DA=1"))).local_size
    program = """
        import pyopencl as cl
        context = cl.create_some_context()
        program = cl.Program(context, open("kernel.cl").read()).build("-D A")
        import sys, autotune
        print(autotune.best_local_size(program.twice, [48]), {"optuna", "pandas"} & set(sys.modules))"""
    assert python("-c", textwrap.dedent(program)).stdout == f"{winner} set()\n"


def test_untuned_is_none_which_pyopencl_accepts_and_a_tune_shows_at_once(queue):
    kernel = cl.Program(queue.context, DOUBLE).build().twice
    buffers = [cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 192) for _ in range(2)]
    assert best_local_size(kernel, (48,)) is None
    kernel(queue, (48,), best_local_size(kernel, (48,)), *buffers).wait()
    assert best_launch(kernel, 48) == autotune.Launch(None, (48,), {}, "default")
    winner = autotune.tune(doubling(kernel)).local_size
    for size in ((48,), [48], 48, np.int64(48), np.array([48]), (np.uint8(48),)):
        assert (
            best_local_size(kernel, size) == best_local_size(kernel, size, queue.device) == winner
        )
    assert (best_launch(kernel, 48).origin, best_launch(kernel, 96).origin) == (
        "measured",
        "inferred",
    )
    with pytest.raises(autotune.ProblemError):
        best_local_size(kernel, (0,))


def test_an_edit_makes_another_kernel_and_a_built_one_keeps_its_identity(
    source, tune, device, tmp_path
):
    header, text = tmp_path / "h.h", '#define NAME "h.h"\n#include NAME\n' + DOUBLE
    header.write_text("#define A 1\n")
    file, old = source(text), build(device, text, "twice", [f"-I{tmp_path}"])
    winner = tune(doubling(file)).local_size
    assert best_local_size(file, 48, device) == winner
    header.write_text("#define A 2\n")
    assert best_local_size(file, 48, device) is None
    assert best_local_size(build(device, text, "twice", [f"-I{tmp_path}"]), 48) is None
    assert best_local_size(old, 48) == winner
    with pytest.raises(autotune.ProblemError, match="Build it again"):
        tune(doubling(old))


def test_a_size_that_was_never_seen_odd_is_not_inferred_odd(source, tune, device):
    kernel = source(TREE)
    assert not tune(summing(kernel, 1024)).rejected  # every legal size is a power of two
    for count in (1000, 3000, 96):
        (size,) = best_local_size(kernel, count, device)
        assert size & (size - 1) == 0


def test_padding_rounds_a_prime_up(source, tune, device):
    kernel = source(DOUBLE.replace("    out", "    if (get_global_id(0) < 100003) out"))
    result = tune(doubling(kernel, 100003, pad=True))
    assert result.local_size[0] > 1 and result.launch_size[0] % result.local_size[0] == 0
    assert best_launch(kernel, 100003, device).global_size == result.launch_size
    assert best_local_size(kernel, 100003, device) in [(1,), None]
    other = best_launch(kernel, 99991, device)
    assert other.origin == "inferred" and other.local_size[0] > 1
    assert other.global_size[0] == -(-99991 // other.local_size[0]) * other.local_size[0]


def test_inference_follows_the_nearest_tuned_size():
    small = entry((64, 64), "4x32:1.00 8x16:1.50 32x4:3.00 64x4:3.20 16x16:2.00")
    large = entry((4096, 4096), "64x4:400.00 32x4:450.00 16x16:600.00 8x16:800.00 4x32:1200.00")
    assert answer((64, 96), small, large)[0][0] <= 8
    assert answer((3840, 2160), small, large) == ((64, 4), "inferred")
    assert answer((64,), small, large) == (None, "default")


def test_the_driver_keeps_a_row_that_only_it_can_launch():
    assert answer((1021, 1021), entry((1024, 1024), "64x4:10.00 256x1:10.10 1x1:900.00"))[0] is None


def test_an_old_drivers_entry_is_a_hint_within_todays_limits():
    old = entry(
        (1024,), "512:1.00 256:1.10 64:1.50", driver="0.9", kernel_limit=512, restricted=True
    )
    assert answer((1024,), old) == ((256,), "inferred")
    assert answer((1024,), old, limits=CARD.limits) == ((512,), "inferred")
    assert answer((1024,), old, entry((1024,), "64:1.00")) == ((64,), "measured")


def test_a_size_that_went_wrong_anywhere_is_avoided():
    entries = entry((400,), "100:1.00 16:2.00"), entry((800,), "32:1.00", wrong="100")
    assert answer((400,), *entries)[0] == (16,)
    with pytest.raises(autotune.NoSafeSizeError):
        answer((300,), *entries)


def test_ten_thousand_random_lookups_are_never_illegal():
    chance = random.Random(0)

    def size(axes, *ranges):
        return tuple(math.prod(chance.randint(1, most) for most in ranges) for _ in range(axes))

    answered = 0
    for _ in range(400):
        axes = chance.randint(1, 3)
        limits = Limits(
            size(3, 32, 32),
            chance.choice([12, 256, 1024]),
            size(1, 32, 16)[0],
            0,
            multiple=chance.choice([1, 8, 32]),
        )
        device = replace(
            CARD,
            axis_limits=limits.axes,
            group_limit=limits.device_group,
            type=chance.choice(["cpu", "gpu"]),
        )
        entries = []
        for _ in range(chance.randint(1, 4)):
            seen = list({size(axes, 4, 3) for _ in range(12)} | {(1,) * axes, (2,) * axes})
            wrong = [seen.pop()] * (chance.random() < 0.2)
            right = " ".join(f"{format_size(s)}:{n + 1}.00" for n, s in enumerate(seen))
            flags = {name: chance.random() < 0.3 for name in ("uses_groups", "follows_size")}
            made = entry(
                size(axes, 12, 12, 6),
                right,
                " ".join(map(format_size, wrong)),
                driver="0.9",
                **flags,
            )
            entries.append(replace(made, pad=[chance.random() < 0.3 for _ in range(axes)]))
        table = Table(entries, {}, device, limits)
        launches = Launches(entries, {}, device, table)
        right = {seen.local_size for e in entries for seen in e.builds[0].seen}
        wrong = {s for e in entries for s in e.builds[0].wrong_sizes}
        for whole in [
            *(e.global_size for e in entries),
            *(size(axes, 40, 12, 6) for _ in range(24)),
        ]:
            try:
                found, launch = table.local_size(whole)[0], launches.best(whole)
            except autotune.NoSafeSizeError:
                assert wrong
                continue
            answered += 1
            assert all(a >= b for a, b in zip(launch.global_size, whole, strict=True))
            for local, total in ((found, whole), (launch.local_size, launch.global_size)):
                assert not (local and limits.objections(local, total))
                assert not wrong or local in right - wrong
    assert answered > 9000


def test_threads_agree_and_memory_is_bounded(device, monkeypatch):
    monkeypatch.setattr(lookup, "MAX_ANSWERS", 50)
    kernel = build(device, DOUBLE, "twice")
    put(kernel, device, entry((1024,), "64:1.00 8:2.00"))

    def sweep(turn):
        if turn % 2:
            autotune.use_cache(None)
        return [best_local_size(kernel, (count,)) for count in range(1, 300)]

    first, *others = ThreadPoolExecutor(4).map(sweep, range(8))
    assert first[127] and all(other == first for other in others)
    assert len(kernel._autotune_sizes) <= 50


def test_an_application_carries_its_own_folder_and_nothing_is_written(device, cache_dir, tmp_path):
    kernel = build(device, DOUBLE, "twice")
    put(kernel, device, entry((48,), "6:1.00"))
    (shipped := tmp_path / "shipped").mkdir()
    shutil.move(*cache_dir.glob("*.json"), shipped)
    assert best_local_size(kernel, 48) is None
    autotune.use_cache(shipped)
    assert best_local_size(kernel, 48) == (6,)
    assert len(list(shipped.iterdir())) == 1


def test_a_version_1_cache_still_opens_whole():
    cache = store.read_whole(Path(__file__).with_name("cache-v1.json"))
    plain, tied = cache.entries
    assert (cache.device, plain.kernel, plain.winner) == (
        "Example GPU",
        "blur",
        ((32, 4), 21.1, None),
    )
    assert plain.builds[0].seen[-1] == ((7, 9), 40.5, (1925, 1080))
    assert tied.builds == [
        Build({"BLOCK": "128"}, "128:52.80", ""),
        Build({"BLOCK": "100"}, "", "100"),
    ]
    assert answer((1920, 1080), plain) == ((32, 4), "measured")
    assert Table([tied], {"BLOCK": "128"}, CARD, LIMITS).local_size((256,))[0] == (128,)


def test_the_identity_in_stored_caches_never_changes(source):
    code = source("// é\r\nkernel void k(global int *a) {}\n", options="-cl-mad-enable -DA").read()
    assert (code.digest, code.macros) == ("eefe99559654dda82222105a", {"A": "1"})


def test_sizes_whose_arguments_follow_them_are_dropped_when_local_memory_shrinks():
    old = entry((1024,), "256:1.00", driver="0.9", follows_size=True, local_bytes=49152)
    assert answer((1024,), old)[0] == (256,)
    assert answer((1024,), old, limits=replace(LIMITS, local_bytes=32768))[0] is None
