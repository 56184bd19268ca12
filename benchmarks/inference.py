"""Inferred sizes, leaving one tuned global size out at a time; and padding for a prime."""

import argparse
import statistics
from dataclasses import replace

import numpy as np

import autotune
from autotune.cache import store
from autotune.sizes import format_size
from autotune.targets import load as targets
from benchmarks import common

COMMON = [
    (1280, 720),
    (1920, 1080),
    (2560, 1440),
    (3840, 2160),
    (4032, 3024),
    (6000, 4000),
    (4096, 4096),
]
AWKWARD = [(1366, 768), (1282, 722), (3003, 2001), (1021, 4096), (4093, 2160), (30, 163840)]


def leave_one_out(name, judge, device):
    problems = {
        p.global_size: p
        for p in targets.load(targets.locate(name), targets.Flags(global_sizes=COMMON + AWKWARD))
    }
    tuned = {
        size: autotune.tune(problem, device=device).local_size for size, problem in problems.items()
    }
    cache = store.read(*store.cache_files())
    for size, problem in problems.items():
        store.update(
            cache, lambda _, size=size: [e for e in cache.entries if e.global_size != size]
        )
        args = judge.upload(problem.args)
        kernel = judge.kernel(problem.kernel, args)
        inferred = autotune.best_local_size(kernel, size)
        times = judge.medians_us({s: (kernel, size, s) for s in (inferred, tuned[size], None)}, 101)
        shares = times[tuned[size]] / times[inferred], times[None] / times[inferred]
        cells = name, format_size(size), format_size(tuned[size]), format_size(inferred)
        print(
            *cells,
            f"{times[inferred]:.1f} µs, {shares[0]:.3f} of the tuned speed, {shares[1]:.3f}× the default",
        )
        yield shares


def pad_a_prime(judge, device):
    problem = next(
        targets.load(targets.locate("transpose"), targets.Flags(global_sizes=[(10_000_019, 1)]))
    )
    autotune.tune(replace(problem, pad=(True, False)), device=device)
    args = judge.upload(problem.args)
    kernel = judge.kernel(problem.kernel, args)
    launch = autotune.best_launch(kernel, problem.global_size)
    times = judge.medians_us(
        {
            "padded": (kernel, launch.global_size, launch.local_size),
            "default": (kernel, problem.global_size, None),
        },
        11,
    )
    print(
        f"A prime global size, 10000019x1: {launch}, {times}, {times['default'] / times['padded']:.0f}×"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    device = parser.parse_args().device
    common.start_with_empty_caches()
    judge = common.judge_of(device)
    shares = np.array(
        [pair for name in ("transpose", "blur") for pair in leave_one_out(name, judge, device)]
    )
    print(
        f"{judge.info.name}: on average {statistics.mean(shares[:, 0].clip(max=1)):.3f} of the tuned speed, "
        f"at worst {shares[:, 0].min():.3f}; at worst {shares[:, 1].min():.3f}× the default's"
    )
    pad_a_prime(judge, device)


if __name__ == "__main__":
    main()
