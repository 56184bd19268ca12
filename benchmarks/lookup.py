"""What a lookup costs, beside Kernel Tuner's TuneResults.get_best_config."""

import functools
import json
import os
import random
import subprocess
import sys
import time
import timeit
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyopencl as cl
from kernel_tuner.integration import TuneResults

import autotune
from autotune import best_local_size
from autotune.cache import store
from autotune.targets import load as targets
from benchmarks import common

FRESH = """
import sys, time, pyopencl as cl
began = time.perf_counter()
from autotune import best_local_size
imported = time.perf_counter()
context = cl.create_some_context(interactive=False)
kernel = cl.Program(context, open(sys.argv[1]).read()).build().blur
built = time.perf_counter()
assert best_local_size(kernel, (1280, 720))
print(imported - began, time.perf_counter() - built)
"""
FRESH_PEER = """
import sys, time, pyopencl
began = time.perf_counter()
from kernel_tuner.integration import TuneResults
imported = time.perf_counter()
assert TuneResults(sys.argv[1]).get_best_config("card", (1280, 720))
print(imported - began, time.perf_counter() - imported)
"""


def each_us(statement, number=100_000, **names):
    return min(timeit.repeat(statement, globals=names, number=number, repeat=7)) / number * 1e6


def mean_us(look, sizes):
    began = time.perf_counter()
    for size in sizes:
        look(size)
    return (time.perf_counter() - began) / len(sizes) * 1e6


def fresh_ms(script, path):
    """The import, and the first lookup."""
    command = [sys.executable, "-Wignore", "-c", script, path]
    runs = [list(map(float, subprocess.check_output(command).split())) for _ in range(7)]
    return 1e3 * np.median(runs, axis=0)


def write_peer_results(sizes):
    data = [
        {
            "device_name": "card",
            "problem_size": f"{x}x{y}",
            "tunable_parameters": {"block_size_x": 32},
            "time": 1.0,
        }
        for x, y in sizes
    ]
    meta = {
        "version_number": "1.0",
        "kernel_name": "blur",
        "kernel_string": "",
        "objective": "time",
    }
    meta |= {"objective_higher_is_better": False, "tunable_parameters": ["block_size_x"]}
    path = Path(os.environ["XDG_CACHE_HOME"], "results.json")
    path.write_text(json.dumps(meta | {"data": data}))
    return str(path)


def main():
    common.start_with_empty_caches()
    chance = random.Random(0)
    problem = next(targets.load(targets.locate("blur"), targets.Flags(global_sizes=[(1280, 720)])))
    context = cl.create_some_context(interactive=False)
    kernel = cl.Program(context, problem.kernel.read().text).build().blur
    autotune.tune(problem, device=context.devices[0])
    cache = store.read(*store.cache_files())
    table, size = {problem.global_size: 1}, problem.global_size
    plain_us = each_us("read(size)", read=lambda key: table[key], size=size)
    print(f"{cache.device}; a plain Python call that reads a dict takes {plain_us:.3f} µs")

    for count in (5, 1000, 10_000):
        grid = [(8 * x, 8 * y) for x in range(40, 640) for y in range(30, 480)]
        sizes = [*chance.sample(grid, count - 1), size]
        store.update(
            cache, lambda _, sizes=sizes: [replace(cache.entries[0], global_size=s) for s in sizes]
        )
        import_ms, first_ms = fresh_ms(FRESH, problem.kernel.path)
        peer_import_ms, peer_first_ms = fresh_ms(FRESH_PEER, results := write_peer_results(sizes))
        ours_us = each_us("look(kernel, size)", look=best_local_size, kernel=kernel, size=size)
        peer = TuneResults(results).get_best_config
        peer_us = each_us("look('card', size)", 100_000 // count, look=peer, size=size)
        memo_us = each_us("look('card', size)", look=functools.cache(peer), size=size)
        others = chance.sample(grid, 2000)
        new_us = mean_us(functools.partial(best_local_size, kernel), others)
        peer_new_us = mean_us(functools.partial(peer, "card"), others[:200])
        print(
            f"{count:>6} entries: repeated {ours_us:.3f} µs, peer {peer_us:.1f} µs, or {memo_us:.3f} µs "
            f"behind functools.cache; new size {new_us:.0f} µs, peer {peer_new_us:.0f} µs; "
            f"first {first_ms:.1f} ms, peer {peer_first_ms:.1f} ms; "
            f"import {import_ms:.0f} ms, peer {peer_import_ms:.0f} ms"
        )


if __name__ == "__main__":
    main()
