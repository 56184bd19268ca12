import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pyopencl.tools
import pytest
from pyopencl import cltypes

import autotune
from autotune import Problem, ProblemError
from tests.support import DOUBLE, floats, statuses, with_quirk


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


def test_a_pooled_buffer_ends_within_an_element(queue, tune):
    kernel = cl.Program(queue.context, with_quirk("")).build().twice
    pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))
    arrays = [cl_array.to_device(queue, floats(4096, seed), allocator=pool) for seed in (0, 1)]
    with autotune.capture() as launches:
        kernel(queue, (4096,), None, *(array.data for array in arrays))
    assert not tune(launches[0]).rejected


def test_two_views_from_one_start_are_one_buffer(source, queue, tune):
    text = "kernel void k(global TYPE *head, global float *all) { all[4 + get_global_id(0)] = head[1]; }"
    whole = cl_array.arange(queue, 4100, dtype=np.float32)
    right = {1: np.float32([0, 1, 2, 3] + [1] * 4096)}
    kernel = source(text, options="-DTYPE=float")
    assert not tune(Problem(kernel, 4096, [whole[:4], whole], reference=right)).rejected
    kernel = source(text, options="-DTYPE=int")
    for head in (whole[:4], whole):
        assert not tune(Problem(kernel, 4096, [head.view(np.int32), whole])).rejected


def test_a_sampler_behind_a_typedef(source, tune):
    kernel = source("""
        typedef sampler_t How; // of any name
        kernel void k(read_only image2d_t image, How how, global float *out) {
            out[get_global_id(0)] = read_imagef(image, how, (int2)(1, 1)).y;
        }""")
    args = [np.full((2, 2, 4), 5, np.float32), autotune.Sampler(), np.zeros(6, np.float32)]
    assert not tune(Problem(kernel, 6, args, reference={2: np.full(6, 5, np.float32)})).rejected


def test_an_image_format_that_can_only_be_read(source, runtime):
    context, flags = cl.Context([runtime]), cl.mem_flags
    readable, writable = (
        set(cl.get_supported_image_formats(context, use, cl.mem_object_type.IMAGE2D))
        for use in (flags.READ_ONLY, flags.READ_WRITE)
    )
    form = cl.ImageFormat(cl.channel_order.sRGBA, cl.channel_type.UNORM_INT8)
    if form not in readable - writable:
        pytest.skip("sRGB is not read-only here")
    pixels = np.full((2, 2, 4), 255, np.uint8)
    image = cl.create_image(
        context, flags.READ_ONLY | flags.COPY_HOST_PTR, form, (2, 2), hostbuf=pixels
    )
    kernel = source("""kernel void k(read_only image2d_t image, global float *out) {
        out[get_global_id(0)] = read_imagef(image, (int2)(1, 1)).w; }""")
    problem = Problem(
        kernel, 6, [image, np.zeros(6, np.float32)], reference={1: np.ones(6, np.float32)}
    )
    assert not autotune.tune(problem, device=runtime).rejected
