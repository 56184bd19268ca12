"""The contestants. Each gets a problem and its legal sizes, and pays for its own builds and uploads.

Each gives its pick, and when it had first timed each size, in seconds since the epoch.
"""

import math
import random
import time
from datetime import datetime

import numpy as np

import autotune
from benchmarks import common


def ours(problem, sizes, device, seed):
    timed_at = {}

    def note(trial, _):
        timed_at.setdefault(trial.candidate.local_size, time.time())

    return autotune.tune(problem, device=device, seed=seed, progress=note).local_size, timed_at


def bayes_opt(problem, sizes, device, seed):
    return _kernel_tuner(problem, sizes, device, seed, strategy="bayes_opt")


def powers_of_two(problem, sizes, device, seed):
    """Kernel Tuner's brute force, as most people use it. Nobody lists groups below a warp."""
    regular = [size for size in sizes if all(side & (side - 1) == 0 for side in size)]
    least = min(32, max(map(math.prod, regular)))
    return _kernel_tuner(problem, [s for s in regular if math.prod(s) >= least], device, seed)


def plain_loop(problem, sizes, device, seed):
    """Every legal size three times, with plain pyopencl and no check."""
    judge = common.judge_of(device)
    kernel = judge.kernel(problem.kernel, args := judge.upload(problem.args))
    times, timed_at = {}, {}
    for size in sizes:
        times |= judge.medians_us({size: (kernel, problem.global_size, size)}, 3)
        timed_at[size] = time.time()
    del args
    return min(times, key=times.get), timed_at


def _kernel_tuner(problem, sizes, device, seed, **how):
    import kernel_tuner

    random.seed(seed)
    np.random.seed(seed)
    code, names = problem.kernel.read(), common.BLOCK_NAMES[: len(problem.global_size)]
    values, allowed = common.kernel_tuner_space(sizes, names)
    with common.silence():
        results, _ = kernel_tuner.tune_kernel(
            code.name, code.text, problem.global_size, problem.args, values, restrictions=allowed,
            lang="OpenCL", quiet=True, **common.kernel_tuner_device(device), **how,
        )  # fmt: skip
    timed = {tuple(r[n] for n in names): r for r in results if isinstance(r.get("time"), float)}
    timed_at = {s: datetime.fromisoformat(r["timestamp"]).timestamp() for s, r in timed.items()}
    return min(timed, key=lambda size: timed[size]["time"]), timed_at


TUNERS = {tuner.__name__: tuner for tuner in (ours, bayes_opt, powers_of_two, plain_loop)}
