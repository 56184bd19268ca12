import math
import random
from dataclasses import replace

import numpy as np
import pytest

import autotune
from autotune import CheckError, Problem, best_local_size
from autotune.cache.answers import Answers
from autotune.cache.trust import Evidence
from autotune.opencl.devices import DeviceInfo
from autotune.sizes import format_size
from autotune.space.limits import Limits
from tests.support import (
    TREE,
    doubling,
    entry,
    floats,
    statuses,
    summing,
    with_quirk,
)


def test_a_tree_reduction_is_wrong_at_100_and_100_is_never_returned(source, tune, device):
    kernel = source(TREE)
    result = tune(summing(kernel, reference={1: [200]}), exhaustive=True)
    assert statuses(result)["100"] == "wrong"
    assert result.local_size in [(1,), (2,), (4,), (8,)]
    reason = result.trials.set_index("local_size").reason["100"]
    assert "argument 1 (int* total), index 0 is 128, expected 200" in reason
    for count in (100, 300, 1000, 6400):
        assert autotune.best_local_size(kernel, count, device) in [(1,), (2,), (4,), (8,)]


def test_a_disagreement_limits_what_was_stored_before(source, tune, device):
    kernel = source(with_quirk("if (size == 3 && i) return;"))
    winner = tune(doubling(kernel, 140)).local_size
    with pytest.raises(CheckError, match="disagree"):
        tune(doubling(kernel, 6))
    assert autotune.best_local_size(kernel, 140, device) == winner
    assert autotune.best_local_size(kernel, 3 * 140, device)[0] % 3


def test_a_disagreement_removes_an_entry_whose_data_hid_it(source, tune, device):
    kernel = source(with_quirk("if (size == 3 && in[i] < 0) { out[i] = 1; return; }"))
    tune(doubling(kernel, 6))
    with pytest.raises(CheckError, match="disagree"):
        tune(Problem(kernel, 6, [-floats(6), np.zeros(6, np.float32)]))
    assert autotune.best_local_size(kernel, 6, device) is None


CARD = DeviceInfo("card", "platform", "1.0", "gpu", 16, (1024, 1024, 64), 1024, 49152, 1, 1)


LIMITS = replace(CARD.limits, kernel_group=256, multiple=32)


def answer(global_size, *entries, limits=LIMITS):
    return Evidence(entries, {}, CARD, limits).local_size(global_size)


def test_a_size_that_was_never_seen_odd_is_not_inferred_odd(source, tune, device):
    kernel = source(TREE)
    assert not tune(summing(kernel, 1024)).rejected  # every legal size is a power of two
    for count in (1000, 3000, 96):
        (size,) = best_local_size(kernel, count, device)
        assert size & (size - 1) == 0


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
        table = Evidence(entries, {}, device, limits)
        launches = Answers(entries, {}, device, limits)
        right = {seen.local_size for e in entries for seen in e.variants[0].seen}
        wrong = {s for e in entries for s in e.variants[0].wrong_sizes}
        for whole in [
            *(e.global_size for e in entries),
            *(size(axes, 40, 12, 6) for _ in range(24)),
        ]:
            try:
                found, launch = table.local_size(whole)[0], launches.launch(whole)
            except autotune.NoSafeSizeError:
                assert wrong
                continue
            answered += 1
            assert all(a >= b for a, b in zip(launch.global_size, whole, strict=True))
            for local, total in ((found, whole), (launch.local_size, launch.global_size)):
                assert not (local and limits.objections(local, total))
                assert not wrong or local in right - wrong
    assert answered > 9000


def test_sizes_whose_arguments_follow_them_are_dropped_when_local_memory_shrinks():
    old = entry((1024,), "256:1.00", driver="0.9", follows_size=True, local_bytes=49152)
    assert answer((1024,), old)[0] == (256,)
    assert answer((1024,), old, limits=replace(LIMITS, local_bytes=32768))[0] is None
