"""What may replace a program's local size."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autotune.cache.changes import ProgramLaunch, change_for
from autotune.cache.choice import Chooser
from autotune.cache.entry import Variant
from autotune.cache.trust import Evidence
from autotune.sizes import divides
from tests.support import CARD, LIMITS, aware, entry

TIMES = "3:1.00 2:2.00 4:9.00"


def change(*entries, whole=24, passed=None, **terms):
    chooser = Chooser(Evidence(entries, (), {}), CARD, LIMITS)
    return change_for(chooser, ProgramLaunch((whole,), passed and (passed,), "a", **terms))


def applied(*entries, **launch):
    found = change(*entries, **launch)
    return found.reason or found.local_size


def test_a_size_that_is_as_good_as_the_winner_stays():
    assert applied(entry((24,), "3:1.00 4:1.01"), passed=4) == "no gain"
    assert applied(entry((24,), "3:1.00 4:1.01"), whole=48, passed=4).startswith("no gain")
    assert applied(entry((24,), TIMES), passed=4) == (3,)
    assert applied(entry((24,), TIMES, as_fast="4 default"), passed=4) == "no gain"
    assert applied(entry((24,), TIMES, as_fast="4 default")) == "no gain"


def test_a_programs_own_size_is_replaced_only_near_a_tuned_global_size():
    assert change(entry((24,), TIMES), whole=96, passed=4).origin == "inferred"
    assert "not tuned near" in applied(entry((24,), TIMES), whole=24_000, passed=4)


@pytest.mark.parametrize("passed", [7, 2048])
def test_an_illegal_size_is_left_to_fail(passed):
    assert "own size" in applied(entry((24,), TIMES), whole=24 * 1024, passed=passed)


@pytest.mark.parametrize(
    "doubt",
    [{"comparison": "observed"}, {"default_us": 0.0}, {"follows_size": True}, {"arguments": "b"}, {"driver": "0.9"}],
)  # fmt: skip
def test_a_group_aware_kernel_needs_a_run_of_the_very_same_launch(doubt):
    assert applied(aware((24,), TIMES)) == (3,)
    assert "group-aware" in applied(aware((24,), TIMES, **doubt))


def test_a_group_aware_kernel_keeps_its_own_size():
    assert "passes its own size" in applied(aware((24,), TIMES), passed=4)


def test_a_kernel_that_went_wrong_at_any_size_runs_as_written():
    assert "went wrong" in applied(aware((24,), TIMES), aware((48,), TIMES, wrong="6"))


def test_only_sizes_with_the_same_bits_are_applied():
    differing = entry((24,), TIMES, other_bits="3")
    assert applied(differing) == applied(differing, passed=4) == (2,)
    for launch in ({"passed": 3}, {"passed": 6}, {"whole": 48}):  # itself odd, not tried, inferred
        assert "same bits" in applied(differing, **launch)
    assert "same bits" in applied(entry((24,), TIMES, other_bits="default"))


def test_entries_of_version_1_never_compared_bits():
    old = change(entry((24,), TIMES, arguments=""))
    assert "same bits" in old.reason and not old.tuned


def test_at_an_untuned_size_a_split_launch_must_be_worth_its_edges():
    def tuned(time_us, **more):
        times = f"256:{time_us}.00 128:{time_us}.50 32:{3 * time_us}.00 2:{50 * time_us}.00"
        return entry((1 << 20,), times, **{"kind": "splittable", "default_us": time_us} | more)

    def is_split(run, whole, **terms):
        found = change(run, whole=whole, **terms)
        return not found.reason and not divides(found.local_size, (whole,))

    assert is_split(tuned(100), 1_000_003) and not is_split(tuned(100), 1_000_000)
    assert not is_split(tuned(100, kind="blind"), 1_000_003)
    assert not is_split(tuned(100), 1_000_003, split=False)
    assert is_split(tuned(1000), 31 * 32_003) and not is_split(tuned(1), 31 * 32_003)


def test_a_run_that_tried_no_split_launch_does_not_rule_one_out():
    prime = 1_000_003
    plain = entry((prime,), "1:3000.00", kind="splittable", default_us=3000.0, as_fast="default")
    found = change(plain, whole=prime)
    assert found.local_size[0] > 1 and not (found.reason or found.tuned)
    assert (
        applied(replace(plain, variants=[Variant({}, "1:3000.00 64:3100.00")]), whole=prime)
        == "no gain"
    )


def test_a_restricted_kernel_is_split_only_into_shapes_that_were_checked():
    listed = entry(
        (100_003,), "64:11.00 128:12.00", kind="splittable", restricted=True, default_us=600.0
    )
    assert applied(listed, whole=100_019) in ((64,), (128,))
    assert "near" in applied(listed, whole=1 << 22)


@given(st.integers(1, 5000), st.none() | st.integers(1, 300), st.booleans())
def test_what_is_applied_is_legal_and_follows_the_trust_table(whole, passed, is_aware):
    found = change((aware if is_aware else entry)((24,), TIMES), whole=whole, passed=passed)
    if not found.reason:
        assert divides(found.local_size, (whole,)) and found.local_size[0] <= LIMITS.group
        assert not (passed and whole % passed)
        assert not is_aware or (whole, passed) == (24, None)
