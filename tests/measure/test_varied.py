import re

import numpy as np
import pyopencl as cl
import pytest

import autotune
from autotune import Problem
from autotune.cache import store
from tests.support import DOUBLE, doubling, floats, passed, statuses, with_quirk

# Right only for powers of two; 129 drops one value in 129.
EXTREME = """kernel void top(global const T *in, global T *part, local T *t) {
    size_t l = get_local_id(0); t[l] = in[get_global_id(0)];
    for (size_t h = get_local_size(0) / 2; h; h /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l < h) t[l] = PICK(t[l], t[l + h]); }
    if (!l) part[get_group_id(0)] = t[0]; }"""
N = 129 * 64
DATA = {
    "floats": floats(N),
    "falling floats": np.linspace(2, 1, N, dtype=np.float32),
    "bytes in ints": np.random.default_rng(0).integers(0, 256, N, np.int32),
    "flat floats": np.ones(N, np.float32),
    "flat ints": np.ones(N, np.int32),
}


def extreme(source, values, pick, **fields):
    type_name = "float" if values.dtype == np.float32 else "int"
    args = [
        values,
        lambda c: np.full(N // c.local_size[0], 99, values.dtype),
        lambda c: cl.LocalMemory(4 * c.local_size[0]),
    ]
    kernel = source(EXTREME, options=f"-DT={type_name} -DPICK={pick}")
    observe = {"max": lambda a: a[1].max(), "min": lambda a: a[1].min()}[pick]
    return Problem(kernel, N, args, observe=observe, local_sizes=[4, 6, 16, 64, 129], **fields)


@pytest.mark.parametrize("pick", ["max", "min"])
@pytest.mark.parametrize("data", DATA)
@pytest.mark.needs("large groups")
def test_an_extreme_that_survives_dropped_values_by_luck_is_caught(source, tune, data, pick):
    result = tune(extreme(source, DATA[data], pick, reference=(16,)))
    assert passed(result) == {"4", "16", "64"}
    assert {t.params["x"] for t in result.study.trials if t.state.name == "FAIL"} == {6, 129}


@pytest.mark.parametrize("data", ["floats", "falling floats", "bytes in ints"])
@pytest.mark.needs("large groups")
def test_the_references_value_says_who_is_right_where_order_cannot_matter(source, tune, data):
    values = DATA[data]
    assert passed(tune(extreme(source, values, "max", reference=values.max()))) == {"4", "16", "64"}


@pytest.mark.parametrize(("data", "reference"), [("bytes in ints", None), ("flat floats", 1.0)])
def test_with_nothing_to_say_who_is_right_no_size_is_stored(source, tune, device, data, reference):
    problem = extreme(source, DATA[data], "max", reference=reference)
    with pytest.raises(autotune.CheckError, match="not on a variation"):
        tune(problem)
    with pytest.raises(autotune.NoSafeSizeError):
        autotune.best_local_size(problem.kernel, N, device)


def test_on_flat_data_a_lone_right_size_is_the_only_one_stored(source, tune, device):
    kernel = source(with_quirk("if (size != 4) { out[i] = 2 * in[(i + size) % 96]; return; }"))
    args = [np.ones(96, np.float32), np.zeros(96, np.float32)]
    result = tune(Problem(kernel, 96, args, reference=(4,), local_sizes=[1, 2, 4, 8]))
    assert result.local_size == (4,) and "proves too little" in result.advice
    with pytest.raises(autotune.NoSafeSizeError):
        autotune.best_local_size(kernel, 6, device)


def test_flat_data_that_cannot_be_varied_proves_nothing(source, tune, device):
    kernel = source(with_quirk("if (in[i] != 1) out[-1] = size;"))
    result = tune(Problem(kernel, 96, [np.ones(96, np.float32), np.zeros(96, np.float32)]))
    assert not result.rejected and "Tune on real data" in result.advice
    with pytest.raises(autotune.NoSafeSizeError, match="too flat"):
        autotune.best_local_size(kernel, 96, device)


def fit_for_one_order_only():
    """Right kernels whose sizes differ, or which overrun, on data in another order."""
    chance, n = np.random.default_rng(0), 1200
    keys = np.sort(chance.integers(0, 40, n, np.int32))
    yield pytest.param(
        """kernel void k(global const int *key, global const int *in, global int *out) {
            size_t i = get_global_id(0), first = i - get_local_id(0);
            bool uniform = key[first] == key[first + get_local_size(0) - 1];
            atomic_add(out + key[uniform ? first : i], in[i]); }""",
        [keys, chance.integers(0, 9, n, np.int32), np.zeros(40, np.int32)],
        id="sorted keys",
    )
    yield pytest.param(
        """kernel void k(global const int *start, global const float *in, global float *out) {
            size_t i = get_group_id(0) * get_local_size(0) + get_local_id(0);
            for (uint j = start[i]; j != start[i + 1]; j++) out[i] += in[j]; }""",
        [np.arange(0, 3 * n + 1, 3, np.int32), floats(3 * n), np.zeros(n, np.float32)],
        id="offsets",
    )
    yield pytest.param(
        """kernel void k(global const int *to, global int *out) {
            size_t i = get_group_id(0) * get_local_size(0) + get_local_id(0); out[to[i]] = i; }""",
        [chance.permutation(n).astype(np.int32), np.zeros(n, np.int32)],
        id="a permutation",
    )
    yield pytest.param(
        """kernel void k(global const int *pairs, global int *out) {
            size_t i = get_global_id(0);
            out[i + 1200 * (pairs[2 * i] != pairs[2 * i + 1])] = 1 + get_local_id(1); }""",
        [chance.integers(0, 1 << 30, n, np.int32).repeat(2), np.zeros(n, np.int32)],
        id="pairs",
    )
    yield pytest.param(
        """kernel void k(global const float *in, global float *out) {
            size_t i = get_global_id(0);
            out[i] = in[2 * i] == in[2 * i + 1] ? in[2 * i] : get_local_size(0); }""",
        [floats(n).repeat(2), np.zeros(n, np.float32)],
        id="garbage out",
    )


@pytest.mark.parametrize(("text", "args"), list(fit_for_one_order_only()))
def test_varied_data_refuses_no_right_kernel(source, tune, device, text, args):
    result = tune(Problem(kernel := source(text), 1200, args))
    assert not result.rejected and not re.search("flat|var(y|ied|iation)", result.advice)
    assert autotune.best_local_size(kernel, 1200, device) == result.local_size
    assert autotune.best_local_size(kernel, 1201, device) in [(1,), None]


def test_a_size_that_crashes_only_on_other_data_is_wrong(source, tune, cpu):
    kernel = source(with_quirk("if (size == 3 && in[i] != 1) out[i + (1ul << 44)] = 1;"))
    args = [np.ones(24, np.float32), np.zeros(24, np.float32)]
    (trial,) = tune(Problem(kernel, 24, args, reference=(4,))).rejected
    assert trial.candidate.local_size == (3,) and "varied data" in trial.reason


@pytest.mark.needs("large groups")
def test_the_extremes_are_tried_for_a_group_aware_kernel_only(source, tune):
    aware, blind = (
        statuses(tune(doubling(source(text), 3 * 4096), budget=1e-9))
        for text in (with_quirk("if (!size) return;"), DOUBLE)
    )
    assert {"1", "2", "3"} <= aware.keys() and max(map(int, aware.keys() - {"default"})) >= 256
    assert len(blind) <= 3


def test_local_memory_that_only_other_data_overruns(source, tune):
    kernel = source("""kernel void k(global const float *in, global float *out) {
        local float t[4]; size_t l = get_local_id(0), g = get_global_id(0);
        if (in[g] != 1) t[l] = in[g];
        out[g] = 2 * in[g]; }""")
    args = [np.ones(24, np.float32), np.zeros(24, np.float32)]
    result = tune(Problem(kernel, 24, args, reference=(2,), local_sizes=[2, 4, 6]))
    assert passed(result) == {"2", "4"}


def test_a_variation_on_which_the_reference_does_not_repeat_is_ignored(source, tune, cpu):
    kernel = source("""kernel void k(global const float *in, global uint *out) {
        size_t i = get_global_id(0); uint low = get_local_id(1) + 1, high;
        if (in[2 * i] != in[2 * i + 1]) __asm__ volatile("rdtsc" : "=a"(low), "=d"(high));
        out[i] = low; }""")
    problem = Problem(kernel, 24, [floats(24).repeat(2), np.zeros(24, np.uint32)], reference=(4,))
    try:
        assert not tune(problem).advice
    except autotune.BuildError:
        pytest.skip("this runtime cannot read the processor's clock")


LAUNCHES = {  # what each work-item loads; the global size; how the launch follows the local size
    "two inputs": ("fabs(in[g] - other[g])", N, {}),
    "strided": (
        "0; for (size_t i = g; i < 9001; i += get_global_size(0)) t[l] = max(t[l], in[i])",
        774 * 4,
        {},
    ),
    "padded": ("g < 9001 ? in[g] : 0", 9001, {"pad": True}),
}


@pytest.mark.parametrize("launch", LAUNCHES)
def test_a_dropped_maximum_is_caught_however_the_work_items_load(source, tune, launch):
    load, whole, fields = LAUNCHES[launch]
    text = EXTREME.replace("in[get_global_id(0)]", load).replace(
        "t[l] = ", "size_t g = get_global_id(0); t[l] = ", 1
    )
    kernel = source(
        text.replace("*t)", "*t, global const T *other)"), options="-DT=float -DPICK=max"
    )
    values = floats(N if launch == "two inputs" else 9001)
    args = [
        values,
        np.zeros(9001, np.float32),
        lambda c: cl.LocalMemory(4 * c.local_size[0]),
        values + floats(len(values), 1) / 99,
    ]
    fields = {
        "observe": lambda a: a[1].max(),
        "reference": (4,),
        "local_sizes": [2, 4, 129],
        **fields,
    }
    assert passed(tune(Problem(kernel, whole, args, **fields))) == {"2", "4"}


@pytest.mark.parametrize(
    "gains", [np.ones(24, np.float32), np.ones(24, np.int32)], ids=["floats", "ints"]
)
def test_a_small_flat_table_beside_real_data_is_varied_too(source, tune, gains):
    kernel = source(f"""kernel void k(global const float *in, global float *out, global const {"float" if gains.dtype.kind == "f" else "int"} *gain) {{
        size_t i = get_global_id(0);
        out[i] = in[i] * gain[get_group_id(0) * get_local_size(0) / 16]; }}""")
    problem = Problem(
        kernel, 384, [floats(384), floats(384, 1), gains], reference=(16,), local_sizes=[8, 16, 32]
    )
    assert passed(tune(problem)) == {"8", "16"}


@pytest.mark.needs("large groups")
def test_a_black_frame_is_tried_with_all_brightnesses(source, tune):
    kernel = source("""kernel void k(global const uchar *in, global int *out) {
        if (in[get_global_id(0)] < get_local_size(0)) atomic_inc(out + in[get_global_id(0)]); }""")
    args = [np.zeros(1024, np.uint8), np.zeros(256, np.int32)]
    result = tune(Problem(kernel, 1024, args, reference=(256,), local_sizes=[64, 256]))
    assert result.local_size == (256,) and result.advice


def test_varied_data_makes_no_ties_in_rows_that_had_none(source, tune):
    kernel = source("""kernel void k(global const float *in, global int *out) {
        int row = get_global_id(0), turn = get_local_size(0), best = turn % 64;
        for (int step = 0; step < 64; step++)
            if (in[row * 64 + (turn + step) % 64] > in[row * 64 + best]) best = (turn + step) % 64;
        out[row] = best; }""")
    one_hot = np.eye(64, dtype=np.float32)[np.random.default_rng(0).integers(64, size=48)]
    assert not tune(Problem(kernel, 48, [one_hot, np.zeros(48, np.int32)])).rejected


def padded_maximum(source, sizes):
    text = EXTREME.replace(
        "in[get_global_id(0)]", "get_global_id(0) < 9001 ? in[get_global_id(0)] : 0"
    )
    args = [floats(9001), np.zeros(9001, np.float32), lambda c: cl.LocalMemory(4 * c.local_size[0])]
    fields = {"observe": lambda a: a[1].max(), "pad": True, "local_sizes": sizes}
    return source(text, options="-DT=float -DPICK=max"), args, fields


def test_a_size_that_got_no_needle_is_not_stored(source, tune, device, monkeypatch):
    monkeypatch.setattr("autotune.checks.varying.needles._MOST_PLACES", 0)
    kernel, args, fields = padded_maximum(source, [4, 129])
    tune(Problem(kernel, 9001, args, reference=(4,), **fields))
    [entry] = store.read(*store.cache_files()).entries
    assert entry.variants[0].right_sizes == {(4,)}


def test_a_needle_that_one_size_drops_is_put_to_all(source, tune, monkeypatch):
    monkeypatch.setattr(
        "autotune.checks.varying.variations.needle_places", lambda *_: {128: [(129,)]}
    )
    kernel, args, fields = padded_maximum(source, [2, 4, 43, 129])
    assert passed(tune(Problem(kernel, 9001, args, reference=(4,), **fields))) == {"2", "4"}
