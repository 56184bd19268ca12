from dataclasses import replace

import numpy as np
import pyopencl as cl
import pytest

import autotune
from autotune import Problem
from autotune.cache import store
from autotune.candidate import Candidate, Trial
from autotune.measure.measurer import Recheck
from autotune.measure.recorded import RecordedMeasurer
from autotune.search.journal import Journal
from autotune.search.prior import Hardware
from autotune.space.space import Space
from autotune.tuning.outcome import eligible
from autotune.tuning.run import run
from autotune.tuning.settings import Settings
from autotune.tuning.setup import Setup
from tests.support import floats, passed, recorded_problems, statuses


@pytest.mark.parametrize("value", [0, -1, 7])
@pytest.mark.parametrize("aware", ["", "+ get_local_id(1)"], ids=["blind", "group-aware"])
@pytest.mark.needs("large groups")
def test_padding_that_only_reads_past_the_end_is_caught(source, tune, device, value, aware):
    kernel = source(f"""kernel void count(global const int *in, global int *total) {{
        if (in[get_global_id(0) {aware}] == {value}) atomic_inc(total); }}""")
    values = np.resize(np.int32([5, 7, 0, -1] if value == 7 else [5, 7] * 499 + [0, -1]), 1009)
    count = {1: [(values == value).sum()]}
    args = [values, np.zeros(1, np.int32)]
    result = tune(Problem(kernel, 1009, args, pad=True, reference=count, local_sizes=[1, 2, 64]))
    assert result.local_size == (1,) and "reads past the end" in result.rejected[-1].reason
    assert autotune.best_launch(kernel, 1013, device).global_size == (1013,)
    assert autotune.best_local_size(kernel, 64, device)  # the padding is at fault, not the sizes


@pytest.mark.needs("large groups")
def test_one_bad_padded_shape_rules_out_only_its_like(source, tune, device):
    kernel = source("""kernel void twice(global const float *in, global float *out) {
        size_t i = get_global_id(0);
        if (i < 100 || get_local_size(0) == 32) out[i] = 2 * in[min(i, 99ul)]; }""")
    args = [floats(100), np.zeros(100, np.float32)]
    sizes = [8, 32, 64, 200]  # which add 4, 28, 28 and 100 work-items
    result = tune(Problem(kernel, 100, args, pad=True, reference=(200,), local_sizes=sizes))
    assert result.local_size in [(8,), (200,)] and passed(result) >= {"8", "64", "200"}
    (entry,) = store.read(*store.cache_files()).entries
    assert (entry.variants[0].right_sizes, entry.wrong_sizes) == ({(8,), (200,)}, {(32,)})


PAIRS = """{before}
kernel void pairs(global const float *in, global float *out{argument}) {{
    {declaration} int l = get_local_id(0), g = get_global_id(0);
    t[l] = in[g]; barrier(CLK_LOCAL_MEM_FENCE); out[g] = 2 * t[l]; }}"""
FORMS = {
    "array": ("", "", "local float t[16];"),
    "argument": ("", ", local float *t", ""),
    "macro": ("#define TILE(name) local float name[16]", "", "TILE(t);"),
}


def pairs(source, form, **fields):
    before, argument, declaration = FORMS[form]
    kernel = source(PAIRS.format(before=before, argument=argument, declaration=declaration))
    args = [floats(192), np.zeros(192, np.float32)] + [cl.LocalMemory(64)] * bool(argument)
    return Problem(kernel, 192, args, **fields)


def largest(result):
    return max(map(int, passed(result) - {"default"}))


@pytest.mark.parametrize("form", ["array", "argument"])
@pytest.mark.parametrize("reference", [None, (4,)])
def test_no_size_that_overruns_local_memory_passes(source, tune, form, reference):
    result = tune(pairs(source, form, reference=reference), exhaustive=True)
    assert largest(result) == 16
    assert all("outside __local t" in trial.reason for trial in result.rejected)


def test_where_that_cannot_be_checked_the_user_must_allow_larger_sizes(source, tune):
    with pytest.raises(autotune.ProblemError, match=r"declared by a macro.*`where`"):
        tune(pairs(source, "macro"))
    result = tune(pairs(source, "macro", reference=(8,)), exhaustive=True)
    assert largest(result) == 8 and {trial.status for trial in result.rejected} == {"refused"}
    allowed = pairs(source, "macro", where=lambda c: c.local_size[0] <= 16)
    assert largest(tune(allowed, exhaustive=True)) == 16


LAUNCH_ALL = """
import sys, numpy as np, pyopencl as cl
device, = [d for p in cl.get_platforms() for d in p.get_devices() if p.name == "Oclgrind"]
context = cl.Context([device]); queue = cl.CommandQueue(context)
kernel = cl.Program(context, open("kernel.cl").read()).build().pairs
args = [cl.Buffer(context, cl.mem_flags.READ_WRITE, 768) for _ in range(2)] + [cl.LocalMemory(64)]
for size in sys.argv[1:]:
    kernel(queue, (192,), (int(size),), *args[: kernel.num_args]).wait()
"""


@pytest.mark.parametrize("form", FORMS)
def test_oclgrind_finds_the_stored_sizes_clean(source, tune, python, tmp_path, form):
    if not any(platform.name == "Oclgrind" for platform in cl.get_platforms()):
        pytest.skip("no Oclgrind")
    tune(pairs(source, form, reference=(8,)), exhaustive=True)
    (entry,) = store.read(*store.cache_files()).entries
    stored, log = [size for (size,) in entry.variants[0].right_sizes], tmp_path / "oclgrind.log"
    python("-c", LAUNCH_ALL, *stored, env={"OCLGRIND_LOG": str(log)})
    assert len(stored) > 5 and not log.read_text()
    python("-c", LAUNCH_ALL, 24, env={"OCLGRIND_LOG": str(log)})
    assert "Invalid write" in log.read_text()


@pytest.mark.parametrize("aware", ["", "+ get_local_id(1)"], ids=["blind", "group-aware"])
@pytest.mark.needs("large groups")
def test_padding_that_fits_only_a_spare_end_is_not_handed_out_elsewhere(
    source, tune, device, aware
):
    kernel = source(f"kernel void k(global int *out) {{ out[get_global_id(0) {aware}] = 1; }}")
    args = [np.zeros(104, np.int32)]
    result = tune(
        Problem(kernel, 101, args, pad=True, observe=lambda a: a[0][:101], local_sizes=[1, 8, 64])
    )
    assert statuses(result)["64"] == "wrong" and (aware or result.local_size == (1,))
    assert autotune.best_launch(kernel, 203, device).global_size == (203,)
    assert aware or autotune.best_launch(kernel, 101, device).global_size == (101,)


def test_sizes_from_another_host_are_stored_only_if_they_are_checked_here():
    class NothingBuilt(RecordedMeasurer):
        def is_built(self, candidate):
            return False

    setup, trials = next(recorded_problems())
    setup = replace(setup, group_aware=True)
    outcome = run(setup, NothingBuilt(trials.values()), Journal(), Settings())
    assert (
        len(eligible(setup, outcome.trials.values(), outcome.unproven)) == 8 < len(outcome.trials)
    )


def many_variants(doubts=lambda checked: Recheck(), **settings):
    """Forty, all hinted, of which a later one is faster. Returns the winner and what is stored."""
    varied = set()

    class Doubting(RecordedMeasurer):
        def check_varied(self, candidates):
            varied.update(candidates)
            return doubts(candidates)

    trials = [Trial(c, "ok", (200.0 - 2 * c.parameters["A"],)) for c in MANY]
    setup = Setup(Space.of(MANY), (64,), Hardware(False, 1, 1, 16), MANY[:1], hints=MANY)
    outcome = run(setup, Doubting(trials), Journal(), Settings(**settings))
    stored = {t.candidate for t in eligible(setup, outcome.trials.values(), outcome.unproven)}
    assert stored <= varied
    return outcome.standings.winner, stored


MANY = [Candidate((1,), {"A": value}) for value in range(40)]


def test_of_many_variants_the_fastest_and_the_named_are_checked_and_stored():
    assert many_variants(also=[MANY[5]])[1] == {MANY[0], MANY[5], *MANY[-24:]}
    assert many_variants(exhaustive=True)[1] == set(MANY)


@pytest.mark.parametrize("verdict", ["wrong", "unproven"])
def test_fast_variants_that_leave_out_work_do_not_crowd_out_the_right_ones(verdict):
    def doubts(checked):
        bad = set(checked) & set(MANY[10:])
        if verdict == "unproven":
            return Recheck(unproven=frozenset(bad))
        return Recheck([Trial(candidate, "wrong") for candidate in bad])

    assert many_variants(doubts) == (MANY[9], set(MANY[:10]))
