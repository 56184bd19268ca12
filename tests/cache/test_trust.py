import math
import random
from dataclasses import replace

import numpy as np
import pytest

import autotune
from autotune import CheckError, Problem, best_local_size
from autotune.cache import store
from autotune.cache.answers import Answers
from autotune.kernel.code import Code
from autotune.opencl.origin import code_of
from autotune.sizes import format_size
from autotune.space.limits import Limits
from tests.support import (
    CARD,
    DOUBLE,
    LIMITS,
    PARTIAL_SUMS,
    TREE,
    answer,
    aware,
    build,
    dispute,
    doubling,
    entry,
    floats,
    put,
    statuses,
    summing,
    with_quirk,
)


@pytest.mark.needs("large groups")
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
    winner = tune(doubling(kernel, 140, local_sizes=[4, 14, 28])).local_size
    with pytest.raises(CheckError, match="disagree"):
        tune(doubling(kernel, 6))
    assert autotune.best_local_size(kernel, 140, device) == winner
    with pytest.raises(autotune.NoSafeSizeError):
        autotune.best_local_size(kernel, 3 * 140, device)


def test_a_disagreement_is_remembered_until_a_reference_explains_it(source, tune, device):
    kernel = source(with_quirk("if (size == 3 && in[i] < 0) { out[i] = 1; return; }"))
    hard = Problem(kernel, 6, [-floats(6), np.zeros(6, np.float32)])
    tune(doubling(kernel, 6))
    with pytest.raises(CheckError, match="disagree"):
        tune(hard)
    tune(doubling(kernel, 6))
    with pytest.raises(autotune.NoSafeSizeError, match="disagreed there"):
        best_local_size(kernel, 6, device)
    tune(replace(hard, reference=(2,)))
    assert best_local_size(kernel, 6, device) in [(1,), (2,), (6,)]


def test_a_run_without_observe_leaves_a_finished_entry_alone(source, tune, device):
    kernel, args = source(PARTIAL_SUMS), [np.arange(60, dtype=np.int32), 60, np.zeros(60, np.int32)]
    winner = tune(Problem(kernel, 60, args, observe=lambda a: a[2].sum())).local_size
    with pytest.raises(CheckError, match=r"disagree.*\(--reference SIZE.*give `observe`"):
        tune(Problem(kernel, 60, args))
    assert autotune.best_launch(kernel, 60, device) == autotune.Launch(
        winner, (60,), {}, "measured"
    )


@pytest.mark.needs("large groups")
def test_easier_arguments_do_not_pardon_a_size_or_let_it_win(source, tune, device):
    text = with_quirk(
        "if (size > most) return; for (int k = 0; k < 9000 / size; k++) out[i] = sin(out[i]);"
    )
    kernel = source(text.replace("*out)", "*out, int most)"))
    for most in (4, 64):
        result = tune(Problem(kernel, 64, [floats(64), floats(64), most], reference=(2,)))
        assert result.local_size[0] <= 4 and best_local_size(kernel, 64, device)[0] <= 4


def test_wrong_sizes_outlive_a_new_driver_and_a_new_name(device):
    kernel = build(device, DOUBLE, "twice")
    assert best_local_size(kernel, 64) is None
    old = aware((64,), "8:1.00", wrong="32", code=code_of(kernel).digest)
    store.add(store.DeviceCache("its old name", "platform", [old]))
    with pytest.raises(autotune.NoSafeSizeError, match="autotune cache remove twice"):
        best_local_size(kernel, 64)
    put(kernel, device, aware((64,), "32:1.00 8:2.00"))
    assert best_local_size(kernel, 64) == (8,)


def test_a_size_that_a_harder_run_never_tried_is_not_trusted():
    hard, easy = aware((64,), "4:2.00", wrong="16"), aware((64,), "32:1.00 4:2.00", arguments="b")
    assert answer((64,), hard, easy)[0] == answer((128,), hard, easy)[0] == (4,)


def test_a_run_that_met_no_fault_may_have_had_easier_data():
    thousand, power = aware((1000,), "8:5.00", wrong="100"), aware((1024,), "256:1.00 8:5.00")
    assert answer((1024,), thousand, power)[0] == (256,)
    assert answer((4096,), thousand, power)[0] == (8,)
    assert answer((4096,), thousand, aware((3072,), "256:1.00 8:5.00", wrong="96"))[0] == (256,)


def test_one_group_on_an_axis_stays_one_group():
    rows = aware((64, 100), "64x2:1.00 64x100:2.00")
    assert answer((64, 300), rows)[0] == (64, 2)
    assert answer((128, 100), rows)[0] == "unsafe"
    assert answer((128,), aware((64,), "64:1.00"))[0] == "unsafe"


EXTREMES = "256:20.00 3:90.00 2:95.00 1:99.00"


@pytest.mark.parametrize(
    ("known", "whole", "size"),
    [
        (aware((768,), EXTREMES), 7 * 11, None),
        (aware((768,), EXTREMES), 7 * 11 * 13, (1,)),  # the driver might take more than 256
        (aware((768,), EXTREMES.replace("3:90.00 ", "")), 7 * 11, (1,)),
        (aware((768,), EXTREMES, wrong="6"), 7 * 11, (1,)),
        (aware((768,), EXTREMES, restricted=True), 7 * 11, (1,)),
        (aware((768,), EXTREMES, free_integers=True), 7 * 11, (1,)),
        (aware((768,), "256:20.00 2:95.00"), 7 * 11, "unsafe"),
    ],
)
def test_the_driver_may_choose_only_within_the_extremes_that_were_checked(known, whole, size):
    assert answer((whole,), known)[0] == size


def test_a_blind_kernel_keeps_to_the_users_sizes_while_one_fits():
    limited = entry((64,), "8:1.00", restricted=True)
    assert answer((4096,), limited)[0] == (8,) and answer((63,), limited)[0] == (63,)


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
    assert answer((300,), *entries)[0] == "unsafe"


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
            flags = {"kind": "group-aware"} if chance.random() < 0.3 else {}
            made = entry(
                size(axes, 12, 12, 6),
                right,
                " ".join(map(format_size, wrong)),
                driver="0.9",
                **flags,
            )
            entries.append(replace(made, pad=[chance.random() < 0.3 for _ in range(axes)]))
        launches = Answers(entries, [], Code(""), device, limits)
        right = {seen.local_size for e in entries for seen in e.variants[0].seen}
        wrong = {s for e in entries for s in e.variants[0].wrong_sizes}
        is_aware = any(e.kind == "group-aware" for e in entries)
        for whole in [
            *(e.global_size for e in entries),
            *(size(axes, 40, 12, 6) for _ in range(24)),
        ]:
            try:
                found, launch = launches.local_size(whole), launches.launch(whole)
            except autotune.NoSafeSizeError:
                assert is_aware
                continue
            answered += 1
            assert all(a >= b for a, b in zip(launch.global_size, whole, strict=True))
            for local, total in ((found, whole), (launch.local_size, launch.global_size)):
                assert not (local and limits.objections(local, total))
                assert not is_aware or local in {None, *right} - wrong
    assert answered > 8000


def test_sizes_whose_arguments_follow_them_are_dropped_when_local_memory_shrinks():
    old = aware((1024,), "256:1.00", driver="0.9", follows_size=True, local_bytes=49152)
    assert answer((1024,), old)[0] == (256,)
    assert answer((1024,), old, limits=replace(LIMITS, local_bytes=32768))[0] == "unsafe"


def test_the_extremes_count_for_each_axis():
    sides = "16x4:20.00 1x3:90.00 2x2:95.00 1x1:99.00"
    assert answer((7, 1), aware((32, 12), sides))[0] == (1, 1)
    assert answer((7, 1), aware((96, 12), sides + " 3x1:99.00"))[0] is None


def launch_for(whole, *entries):
    try:
        launch = Answers(entries, [], Code(""), CARD, LIMITS).launch(whole)
    except autotune.NoSafeSizeError:
        return "unsafe"
    return launch.local_size, launch.global_size


def test_a_group_aware_size_pads_only_if_it_did_so_in_several_groups():
    assert launch_for((90,), aware((100,), "8:1.00@104", pad=[True])) == ((8,), (96,))
    assert launch_for((90,), aware((100,), "20:1.00", pad=[True])) == "unsafe"
    assert launch_for((90,), aware((100,), "128:1.00@128", pad=[True])) == "unsafe"


def test_a_dispute_blocks_its_global_size_and_its_sizes_elsewhere():
    disputed = dispute((12,), "3 4")
    judged = aware((32,), "4:1.00 2:2.00", wrong="8")
    assert answer((64,), judged, disputed)[0] == (2,)
    assert answer((12,), judged, disputed)[0] == "unsafe"
    assert launch_for((12,), aware((12,), "3:1.00 4:2.00"), disputed) == "unsafe"


def test_a_run_that_passed_a_wrong_size_had_easier_data_even_if_it_met_other_faults():
    hard, easier = (
        aware((64,), "4:3.00", wrong="8"),
        aware((64,), "16:1.00 8:2.00 4:3.00", wrong="64"),
    )
    assert answer((64,), hard, easier)[0] == (4,)


def test_a_required_size_is_refused_once_it_has_gone_wrong():
    limits = replace(LIMITS, required=(8, 1, 1))
    assert answer((64,), limits=limits)[0] == (8,)
    assert answer((64,), aware((16,), "", wrong="8"), limits=limits)[0] == "unsafe"


def test_the_drivers_choice_stays_the_winner_only_while_nothing_speaks_against_it():
    won = aware((64,), "4:30.00", default_wins=True)
    assert answer((64,), won)[0] is None
    assert answer((64,), replace(won, driver="0.9"))[0] == (4,)
    assert answer((64,), won, foreign=[aware((7,), "1:1.00", wrong="7")])[0] == (4,)


def test_a_restricted_run_that_met_no_fault_vouches_only_for_its_own_global_size():
    hard, easy = aware((48,), "4:2.00", wrong="6"), aware((64,), "8:1.00 4:2.00", restricted=True)
    assert answer((128,), hard, easy) == ((4,), "inferred")
