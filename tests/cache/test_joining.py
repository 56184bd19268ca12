from hypothesis import given
from hypothesis import strategies as st

from autotune.cache.entry import Variant
from autotune.cache.joining import join
from tests.support import answer, aware, dispute, entry

HARD = aware((64,), "16:1.00 4:2.00", wrong="32")


def joined(*entries):
    return join([], entries, by_date=False)


def test_a_rerun_replaces_an_entry_and_inherits_its_wrong_sizes():
    (kept,) = joined(HARD, aware((64,), "4:1.00 8:2.00", wrong="64"))
    assert kept.variants == [Variant({}, "4:1.00 8:2.00", "32 64")]


def test_a_run_on_easier_data_replaces_nothing():
    assert joined(HARD, aware((64,), "32:1.00 64:2.00")) == [HARD]


def test_runs_with_other_arguments_stand_side_by_side_unless_the_kernel_is_blind():
    assert len(joined(aware((8,), "4:1.00"), aware((8,), "2:1.00", arguments="b"))) == 2
    assert len(joined(entry((8,), "4:1.00"), entry((8,), "2:1.00", arguments="b"))) == 1


def test_a_partial_run_adds_its_wrong_sizes_to_a_finished_one():
    (kept,) = joined(HARD, aware((64,), "2:9.00", wrong="64", complete=False))
    assert kept.complete and kept.variants == [Variant({}, "16:1.00 4:2.00", "32 64")]


def test_a_partial_run_that_finds_the_winner_wrong_unseats_it():
    entries = joined(aware((8,), "8:1.00 4:2.00"), aware((8,), "4:9.00", wrong="8", complete=False))
    assert len(entries) == 2 and answer((8,), *entries)[0] == (4,)


def test_a_dispute_is_kept_until_a_run_explains_it():
    disputed, easy = dispute((64,), "16 32"), aware((64,), "16:1.00 32:2.00")
    assert joined(disputed, disputed, easy) == [disputed, easy]
    assert joined(easy, disputed) == [easy, disputed]
    assert joined(disputed, HARD) == joined(HARD, disputed) == [HARD]


def test_wrong_sizes_of_other_variants_are_inherited():
    old = [Variant({"T": "1"}, "4:1.00", "8"), Variant({"T": "2"}, "", "2")]
    new = [Variant({"T": "1"}, "2:1.00", "8")]
    (kept,) = joined(aware((8,), "", "8", variants=old), aware((8,), "", "8", variants=new))
    assert kept.variants == [new[0], old[1]]


@st.composite
def runs(draw):
    sizes = draw(st.permutations(["1", "2", "4", "8", "16"]))
    right, wrong = draw(st.integers(1, 3)), draw(st.integers(0, 2))
    return aware(
        (16,),
        " ".join(f"{size}:1.00" for size in sizes[:right]),
        " ".join(sizes[5 - wrong :]),
        arguments=draw(st.sampled_from("ab")),
        complete=draw(st.booleans()),
    )


@given(st.lists(runs(), min_size=1, max_size=5))
def test_no_order_of_runs_forgets_a_wrong_size(entries):
    kept = []
    for each in entries:
        kept = join(kept, [each], by_date=False)
    wrong = set().union(*(each.wrong_sizes for each in entries))
    assert set().union(*(each.wrong_sizes for each in kept)) == wrong
    assert answer((16,), *kept)[0] not in wrong
