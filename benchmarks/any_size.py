"""`autotune.tuned` at random image sizes, after tuning at one size, against the default launch."""

import argparse
import os
import random
import statistics
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pyopencl as cl

import autotune
from autotune.sizes import format_size, parse_size

SOURCE = Path(__file__).parent / "kernels" / "any_size.cl"
LEAST, MOST = (1000, 1000), (6000, 4000)


def duration_us(event):
    return (event.profile.end - event.profile.start) / 1000


def compare(queue, plain, tuned, size, buffers, rounds):
    """The speed-up, from launches that take turns, and whether the outputs are the same."""
    args, outputs = [*buffers, *map(np.int32, size)], []
    for kernel in (plain, tuned):
        cl.enqueue_fill_buffer(queue, buffers[1], np.float32(-1), 0, buffers[1].size)
        kernel(queue, size, None, *args)
        outputs.append(np.empty(min(size[0] * size[1] + 4096, buffers[1].size // 4), np.int32))
        cl.enqueue_copy(queue, outputs[-1], buffers[1])
    times = {plain: [], tuned: []}
    for _ in range(rounds):
        for kernel, own in times.items():
            (event := kernel(queue, size, None, *args)).wait()
            own.append(duration_us(event))
    before_us, after_us = map(statistics.median, times.values())
    return before_us / after_us, np.array_equal(*outputs)


def added_us(plain, tuned, queue, size, buffers):
    """To a repeated call. The driver's launch is taken out, as its time would drown the difference."""

    def nothing(kernel, queue, global_size, local_size, source, target, width, height):
        pass

    names = {"queue": queue, "size": size, "args": [*buffers, *map(np.int32, size)]}
    plain._set_enqueue_and_set_args(nothing, nothing)
    call = "kernel(queue, size, None, *args)"
    times = [
        timeit.repeat(call, globals=names | {"kernel": k}, number=10**5) for k in (tuned, plain)
    ]
    return (min(times[0]) - min(times[1])) * 10


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuned-at", default="3840x2160", type=parse_size)
    parser.add_argument("--sizes", type=int, default=40)
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    os.environ["AUTOTUNE_CACHE_DIR"] = (folder := tempfile.TemporaryDirectory()).name
    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    program = cl.Program(context, SOURCE.read_text()).build()
    pixels = np.random.default_rng(0).random(MOST[0] * MOST[1], np.float32)
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=pixels) for _ in range(2)]
    chance = random.Random(options.seed)
    sizes = [tuple(map(chance.randint, LEAST, MOST)) for _ in range(options.sizes)]
    print(f"{context.devices[0].name}, tuned at {format_size(options.tuned_at)}")
    for name in ("scale", "blur", "transpose"):
        plain, began = cl.Kernel(program, name), time.perf_counter()
        autotune.tuned(plain)(
            queue, options.tuned_at, None, *buffers, *map(np.int32, options.tuned_at)
        )
        tuning_s, tuned = time.perf_counter() - began, autotune.tuned(plain, budget=0)
        found = [compare(queue, plain, tuned, size, buffers, options.rounds) for size in sizes]
        gains = [gain for gain, _ in found]
        worst = min(gains)
        print(
            f"{name:10} tuning {tuning_s:.1f} s; geometric mean {statistics.geometric_mean(gains):.2f}x, "
            f"median {statistics.median(gains):.2f}x, best {max(gains):.0f}x, "
            f"worst {worst:.3f}x at {format_size(sizes[gains.index(worst)])}, "
            f"{sum(gain < 1 / 1.05 for gain in gains)} over 5% slower; "
            f"output {'same' if all(same for _, same in found) else 'DIFFERS'}",
            flush=True,
        )
    single = autotune.tuned(plain, budget=0, split=False)
    compare(queue, plain, single, MOST, buffers, 1)
    print(f"A repeated call adds {added_us(plain, single, queue, MOST, buffers):.2f} µs")
    folder.cleanup()


if __name__ == "__main__":
    main()
