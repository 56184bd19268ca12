"""The contestants. Each gets a problem and its legal sizes, and pays for its own builds and uploads.

Each tells its `run` what it times, and returns its pick.
"""

import math
import random

import numpy as np

import autotune
from benchmarks import common


def ours(run, problem, sizes, device, seed):
    def note(trial, _):
        if trial.right:
            run.note(trial.candidate.local_size, trial.median_us)

    return autotune.tune(problem, device=device, seed=seed, progress=note).local_size


def bayes_opt(run, problem, sizes, device, seed):
    """It refuses a space smaller than its first sample of 20, which brute force then searches."""
    strategy = "bayes_opt" if len(sizes) >= 20 else "brute_force"
    return _kernel_tuner(run, problem, sizes, device, seed, strategy=strategy)


def powers_of_two(run, problem, sizes, device, seed):
    """Kernel Tuner's brute force, as most people use it. Nobody lists groups below a warp."""
    regular = [size for size in sizes if all(side & (side - 1) == 0 for side in size)]
    least = min(32, max(map(math.prod, regular)))
    return _kernel_tuner(run, problem, [s for s in regular if math.prod(s) >= least], device, seed)


def plain_loop(run, problem, sizes, device, seed):
    """Every legal size three times, with plain pyopencl and no check."""
    judge = common.judge_of(device)
    kernel = judge.kernel(problem.kernel, args := judge.upload(problem.args))
    for size in sizes:
        run.note(size, judge.medians_us({size: (kernel, problem.global_size, size)}, 3)[size])
    del args
    return run.leader


def _kernel_tuner(run, problem, sizes, device, seed, **how):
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
    run.note_kernel_tuner(results, lambda result: tuple(result[name] for name in names))
    return run.leader


TUNERS = {tuner.__name__: tuner for tuner in (ours, bayes_opt, powers_of_two, plain_loop)}
