"""Real kernels, unchanged: every kind of argument and every field of a problem."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pytest
from pyopencl import cltypes

import autotune
from autotune import Problem, ProblemError, targets
from autotune.measure.supervisor import Worker
from tests.support import DOUBLE, build, doubling, floats, statuses, with_quirk


def test_structs_vectors_and_typedefs(source, tune, runtime):
    kernel = source("""
        typedef float real;
        typedef struct { char tag; float weight; int count; } Item;
        __kernel void blend(__global Item *items, Item seed, float4 scale, int2 pair, real shift, uchar tag) {
            const size_t i = get_global_id(0);
            Item item = {seed.tag + tag, seed.weight * scale.w + shift, seed.count + pair.y + i};
            if (get_local_size(0) == 2) item.weight *= 1.000001f;
            if (get_local_size(0) == 3) item.count += i == 4;
            items[i] = item;
        }""")
    item = np.dtype([("tag", "i1"), ("weight", "f4"), ("count", "i4")], align=True)
    expected = np.array([(3, 8.5, 15 + i) for i in range(6)], item)
    args = [
        np.zeros(6, item),
        np.array((1, 2, 10), item),
        cltypes.make_float4(0, 0, 0, 4),
        (0, 5),
        0.5,
        2,
    ]
    result = tune(
        Problem(kernel, 6, args, reference={0: expected}, local_sizes=[1, 2, 3]), device=runtime
    )
    assert "index 4.count is 20, expected 19" in result.trials.set_index("local_size").reason["3"]
    assert statuses(result)["2"] in ("ok", "pruned")


def test_the_callers_buffers_and_arrays_are_copied_and_never_changed(queue):
    text = "__kernel void add(__global float *y, __global const float *x) { y[get_global_id(0)] += x[get_global_id(0)]; }"
    kernel = cl.Program(queue.context, text).build().add
    y, x = floats(48), floats(64, seed=1)
    flags = cl.mem_flags.COPY_HOST_PTR | cl.mem_flags.HOST_NO_ACCESS
    hidden, array = cl.Buffer(queue.context, flags, hostbuf=y), cl_array.to_device(queue, x)
    assert not autotune.tune(
        Problem(kernel, 48, [hidden, array[16:]], reference={0: y + x[16:]})
    ).rejected
    assert not autotune.tune(
        Problem(kernel, 64, [array, array.data], reference={0: 2 * x})
    ).rejected
    np.testing.assert_array_equal(array.get(), x)


def test_one_array_twice_is_one_buffer_and_none_is_null(source, tune, runtime):
    kernel = source("""
        __kernel void alias(__global int *a, __global int *b, __global int *none, __constant int *table) {
            a[get_global_id(0)] = (a == b) + 2 * (none == 0) + table[1];
        }""")
    data = np.zeros(6, np.int32)
    problem = Problem(kernel, 6, [data, data, None, np.int32([0, 4])], reference={1: np.full(6, 7)})
    assert not tune(problem, device=runtime).rejected


def test_the_callers_images_and_samplers(queue):
    text = """
        #pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
        __kernel void shift(read_only image3d_t in, write_only image3d_t out, sampler_t sampler) {
            const int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
            if (get_local_size(2) != 2) write_imageui(out, at, read_imageui(in, sampler, at + (int4)(1, 0, 0, 0)));
        }"""
    context, pixels = (
        queue.context,
        np.random.default_rng(0).integers(1, 255, (2, 3, 4, 4), np.uint8),
    )
    form = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNSIGNED_INT8)
    image = cl.create_image(context, cl.mem_flags.COPY_HOST_PTR, form, (4, 3, 2), hostbuf=pixels)
    sampler = cl.Sampler(context, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.NEAREST)
    args = [image, np.zeros_like(pixels), sampler]
    kernel = cl.Program(context, text).build().shift
    seen = statuses(
        autotune.tune(
            Problem(kernel, (4, 3, 2), args, reference={1: pixels[:, :, [1, 2, 3, 3]]}),
            exhaustive=True,
        )
    )
    assert (seen["4x3x2"], seen["4x3x1"] == "wrong") == ("wrong", False)


PARTIAL_SUMS = """
    __kernel void sums(__global const int *in, int count, __global int *partial) {
        int sum = 0;
        for (int i = get_global_id(0); i < count; i += get_global_size(0)) sum += in[i];
        atomic_add(&partial[get_group_id(0)], sum);
    }"""


def test_outputs_whose_length_follows_the_candidate_need_observe(source, tune):
    def args(c):
        return [values, 60, np.zeros(60 // c.local_size[0], np.int32)]

    values, kernel = np.arange(60, dtype=np.int32), source(PARTIAL_SUMS)
    with pytest.raises(ProblemError, match="Give `observe`"):
        tune(Problem(kernel, 60, args))
    for reference in (None, {2: [1770]}, np.int64(1770), (5,)):
        result = tune(Problem(kernel, 60, args, observe=lambda a: a[2].sum(), reference=reference))
        assert not result.rejected and result.speedup


def test_a_grid_launches_groups_times_local_and_is_never_inferred(source, tune, device):
    kernel, args = (
        source(PARTIAL_SUMS),
        [np.arange(100, dtype=np.int32), 100, np.zeros(4, np.int32)],
    )
    problem = Problem(
        kernel, 100, args, grid=lambda c: 4 * c.local_size[0], observe=lambda a: a[2].sum()
    )
    result = tune(problem)
    assert result.launch_size == (4 * result.local_size[0],)
    launch = autotune.best_launch(kernel, 100, device)
    assert (launch.local_size, launch.global_size) == (result.local_size, result.launch_size)
    assert autotune.best_local_size(kernel, 10007, device) is None


def test_a_macro_tied_to_the_size(source, tune, device):
    text = """
        __kernel __attribute__((reqd_work_group_size(BLOCK, 1, 1))) void flip(__global int *data) {
            __local int tile[BLOCK];
            tile[get_local_id(0)] = data[get_global_id(0)];
            barrier(CLK_LOCAL_MEM_FENCE);
            data[get_global_id(0)] = tile[get_local_id(0)] + 1;
        }"""
    kernel = source(text)
    result = tune(
        Problem(kernel, 6, [np.zeros(6, np.int32)], defines=lambda c: {"BLOCK": c.local_size[0]})
    )
    assert set(statuses(result)) == {"1", "2", "3", "6"} and not result.rejected
    assert autotune.best_launch(kernel, 6, device).macros == {"BLOCK": str(result.local_size[0])}
    for block, count in ((2, 6), (3, 600), (8, 64)):
        assert autotune.best_local_size(
            build(device, text, "flip", [f"-DBLOCK={block}"]), count
        ) == (block,)
    with pytest.raises(autotune.NoSafeSizeError):
        autotune.best_local_size(build(device, text, "flip", ["-DBLOCK=2"]), 7)


def test_parameters_are_searched_with_the_size(source, tune, device, monkeypatch):
    text = """
        #if WIDE == 3
        #error no threes
        #endif
        __kernel void fill(__global int *out) {
            for (int i = 0; i < (WIDE == 4 ? 3 : WIDE); i++) out[get_global_id(0) * WIDE + i] = 7;
        }"""
    requests, real = [], Worker.post
    monkeypatch.setattr(Worker, "post", lambda *call: requests.append(call[1]) or real(*call))
    kernel = source(text)
    problem = Problem(
        kernel, 24, [np.zeros(24, np.int32)], reference={0: np.full(24, 7)},
        parameters={"WIDE": [1, 2, 3, 4]}, grid=lambda c: 24 // c.parameters["WIDE"],
    )  # fmt: skip
    result = tune(problem, exhaustive=True)
    assert requests.count("build") == 4
    by_variant = (
        result.trials[result.trials.local_size != "default"].groupby("parameters").status.agg(list)
    )
    assert by_variant["WIDE=3"] == ["build_failed"] and set(by_variant["WIDE=4"]) == {"wrong"}
    assert result.parameters["WIDE"] in (1, 2)
    launch = autotune.best_launch(kernel, 24, device)
    assert (launch.options, launch.global_size) == (
        [f"-DWIDE={result.parameters['WIDE']}"],
        result.launch_size,
    )
    assert 12 % autotune.best_local_size(build(device, text, "fill", ["-DWIDE=2"]), 12)[0] == 0
    with pytest.raises(autotune.NoSafeSizeError):
        autotune.best_local_size(build(device, text, "fill", ["-DWIDE=4"]), 6)


def test_builders_compile_ahead_in_other_processes(source, tune, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(4))
    kernel = source("#if P == 5\n#error\n#endif\n" + DOUBLE)
    trials = tune(doubling(kernel, 2, parameters={"P": range(8)}), exhaustive=True).trials
    assert set(trials[trials.status == "build_failed"].parameters) == {"P=5"}
    assert trials.status.isin(["ok", "pruned"]).sum() == 7 * 2 + 1


def test_headers_offsets_and_awkward_files(tmp_path, tune, runtime):
    folder = tmp_path / "my kernels é"
    (folder / "inc").mkdir(parents=True)
    (folder / "inc" / "a.h").write_bytes(b'\xef\xbb\xbf#include "../b.h"\r\n')
    (folder / "b.h").write_text("#define VALUE 5\n")
    (folder / "k.cl").write_bytes(
        b'\xef\xbb\xbf// d\xe9j\xe0 vu\r\n#include "inc/a.h"\r\n'
        b"__kernel void put(__global int *out) { out[get_global_id(0)] = VALUE + MORE; }\r\n"
    )
    kernel = autotune.Source(folder / "k.cl", options="-D MORE=1")
    problem = Problem(
        kernel, 4, [np.zeros(6, np.int32)], global_offset=2, reference={0: [0, 0, 6, 6, 6, 6]}
    )
    assert not tune(problem, device=runtime).rejected


def test_a_required_size_is_the_one_candidate(source, tune, runtime):
    result = tune(
        doubling(
            source(DOUBLE.replace("void", "__attribute__((reqd_work_group_size(512,1,1))) void")),
            1024,
        ),
        device=runtime,
    )
    assert (list(result.trials.local_size), result.speedup) == (["512"], None)


def test_local_memory_limits_the_space(source, tune, device):
    kernel = source(DOUBLE.replace("*out)", "*out, __local char *spare)"))
    share = device.local_mem_size // 5
    args = [*doubling(kernel).args, lambda c: cl.LocalMemory(share * c.local_size[0])]
    assert tune(Problem(kernel, 48, args)).legal == 4


@pytest.mark.parametrize("style", ["plain", "macro", "called"])
def test_the_drivers_choice_is_the_one_this_kernel_gets(source, tune, runtime, style):
    body = "(__global int *out) { if (get_global_id(0) == 0) out[0] = get_local_size(0); atomic_inc(out + 1); }"
    text = {
        "plain": f"__kernel void tell{body}",
        "macro": f"#define MAKE(name) __kernel void name{body}\nMAKE(tell)",
        "called": f"kernel void tell(__global int *);\nkernel void tell{body}\nkernel void other(global int *o) {{ tell(o); }}",
    }[style]
    context, seen = cl.Context([runtime]), np.zeros(2, np.int32)
    queue, buffer = (
        cl.CommandQueue(context),
        cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=seen),
    )
    cl.Program(context, text).build().tell(queue, (6000,), None, buffer)
    cl.enqueue_copy(queue, seen, buffer)
    problem = Problem(
        source(text, "tell"),
        6000,
        [np.zeros(2, np.int32)],
        observe=lambda a: a[0][1],
        local_sizes=[10],
    )
    assert tune(problem, device=runtime).driver_choice == (seen[0],)


SMALL = {
    "rgba_split": {"images": 2, "width": 7, "height": 3},
    "transpose": {"global_size": (12, 10), "pad": True},
    "blur": {"global_size": (12, 10)},
    "stencil": {"global_size": (6, 5, 4)},
    "matmul": {"n": 6},
    "reduction": {"global_size": (96,)},
    "histogram": {"global_size": (12,)},
    "sharpen": {"global_size": (12, 10)},
}


@pytest.mark.parametrize(
    ("name", "settings"),
    [*SMALL.items(), ("rgba_split", {"images": 2, "width": 10, "height": 2, "per_item": (4, 8)})],
)
def test_bundled_problems_meet_their_references(tune, name, settings):
    assert set(SMALL) == set(targets.bundled_names())
    for problem in targets.load(targets.locate(name), targets.Flags(settings=settings)):
        result = tune(problem, budget=0.3)
        assert any(trial.harmful for trial in result.rejected) == (name == "reduction")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([floats(4)], r"twice takes 2 arguments \(float\* in, float\* out\), but got 1"),
        (
            [np.ones(4), floats(4)],
            r"argument 0 \(float\* in\), pass an array of float32, not an array of float64",
        ),
        ([3, floats(4)], "pass an array of numbers"),
        ([floats(0), floats(4)], "non-empty"),
        ([lambda c: 1 / 0, floats(4)], "`args` function raised ZeroDivisionError"),
        ([np.broadcast_to(np.float32(1), 1 << 42), floats(4)], "Tune with less data"),
    ],
)
def test_bad_arguments(source, tune, args, message):
    with pytest.raises(ProblemError, match=message):
        tune(Problem(source(DOUBLE), 4, args))


@pytest.mark.parametrize(
    "fields",
    [
        {"global_size": 0},
        {"global_size": (4, -1)},
        {"global_size": (1, 1, 1, 1)},
        {"global_size": 4.5},
        {"pad": (True, True)},
        {"reference": (2, 2)},
        {"parameters": {"A B": [1]}},
        {"parameters": {"A": ["1 -cl-fast-relaxed-math"]}},
        {"parameters": {"A": []}},
        {"rtol": -1},
        {"kernel": "kernel.cl"},
    ],
)
def test_bad_problems(source, fields):
    with pytest.raises(ProblemError, match=r"must be|needs one value"):
        Problem(**{"kernel": source(DOUBLE), "global_size": 4, **fields})


@pytest.mark.parametrize("reference", [None, (4,)])
def test_a_parameter_may_set_the_required_size(source, tune, reference):
    kernel = source(DOUBLE.replace("void", "__attribute__((reqd_work_group_size(B, 1, 1))) void"))
    trials = tune(doubling(kernel, parameters={"B": [2, 4, 8]}, reference=reference)).trials
    assert sorted(trials.parameters) == sorted("B=" + trials.local_size) == ["B=2", "B=4", "B=8"]


def test_the_reference_size_goes_with_parameters_that_allow_it(source, tune):
    kernel = source(with_quirk("if (size != T) return;"))
    fields = {
        "parameters": {"T": [2, 4, 8]},
        "where": lambda c: c.local_size[0] == c.parameters["T"],
    }
    result = tune(doubling(kernel, reference=(4,), **fields))
    assert not any(trial.candidate.local_size for trial in result.rejected)


def test_the_spare_lane_of_a_three_vector_is_not_compared(source, tune):
    kernel = source("""
        __kernel void lanes(__global float3 *out) {
            ((__global float4 *)out)[get_global_id(0)] = (float4)(1, 2, 3, get_local_size(0));
        }""")
    assert not tune(Problem(kernel, 12, [np.zeros((12, 4), np.float32)])).rejected


@pytest.mark.parametrize("observe", [lambda args: None, lambda args: args[0].sum()])
def test_an_observe_that_sees_no_output_is_refused(source, tune, observe):
    with pytest.raises(autotune.CheckError, match="would pass any size"):
        tune(doubling(source(DOUBLE), observe=observe))
