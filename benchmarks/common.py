"""What the benchmarks share: Kernel Tuner's calling convention, and timing with plain pyopencl."""

import contextlib
import functools
import io
import math
import multiprocessing
import os
import random
import statistics
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from autotune.opencl.devices import select

BLOCK_NAMES = ["block_size_x", "block_size_y", "block_size_z"]


def start_with_empty_caches():
    """Those of NVIDIA's compiler, of PoCL, of pyopencl, and our own. All are on, as users have them."""
    for name in ("CUDA_CACHE_DISABLE", "PYOPENCL_NO_CACHE"):
        os.environ.pop(name, None)
    for name in ("CUDA_CACHE_PATH", "POCL_CACHE_DIR", "XDG_CACHE_HOME", "AUTOTUNE_CACHE_DIR"):
        os.environ[name] = _scratch.enter_context(tempfile.TemporaryDirectory())


def apart(function, *args):
    """In a process of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


_scratch = contextlib.ExitStack()


class Leader(NamedTuple):
    candidate: Any
    time_us: float  # by the tuner's own measurement
    after_s: float


class Run:
    """One tuner on one problem, from the moment that this is made until `finish`."""

    def __init__(self):
        self.began, self.leaders = time.time(), []

    def note(self, candidate, time_us, at=None):
        """The tuner has timed it. If it is the best so far, it is the pick for now."""
        if not self.leaders or time_us < self.leaders[-1].time_us:
            self.leaders.append(Leader(candidate, time_us, (at or time.time()) - self.began))

    def note_kernel_tuner(self, results, candidate_of):
        for result in results:
            if isinstance(result.get("time"), float):
                at = datetime.fromisoformat(result["timestamp"]).timestamp()
                self.note(candidate_of(result), 1e3 * result["time"], at)

    @property
    def leader(self):
        return self.leaders[-1].candidate

    def finish(self, pick):
        self.seconds, self.pick = time.time() - self.began, pick
        return self

    def seconds_to(self, goal_us, judged_us):
        """Until it first had a pick that the judge finds within 1% of the goal."""
        picks = [(each.candidate, each.after_s) for each in self.leaders]
        picks.append((self.pick, self.seconds))
        good = (at for pick, at in picks if judged_us.get(pick, math.inf) <= 1.01 * goal_us)
        return min(good, default=math.inf)


@contextlib.contextmanager
def silence():
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def kernel_tuner_space(candidates, names):
    """Tuning parameters and a restriction that allow exactly these tuples."""
    legal = set(map(tuple, candidates))
    values = {name: sorted({c[i] for c in legal}) for i, name in enumerate(names)}

    def allowed(*given):
        return (tuple(given[0][n] for n in names) if isinstance(given[0], dict) else given) in legal

    return values, allowed


def kernel_tuner_device(choice):
    device = select(choice, None)[1]
    return {
        "platform": cl.get_platforms().index(device.platform),
        "device": device.platform.get_devices().index(device),
    }


class Judge:
    """Times launches with none of the tuner's measuring code."""

    def __init__(self, choice):
        self.info, self.device = select(choice, None)
        self.context = cl.Context([self.device])
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        self.queue = cl.CommandQueue(self.context, properties=profiling)

    def upload(self, args):
        flags = cl.mem_flags.COPY_HOST_PTR
        return [
            cl.Buffer(self.context, flags, hostbuf=a) if isinstance(a, np.ndarray)
            else np.int32(a) if isinstance(a, int) else a
            for a in args
        ]  # fmt: skip

    def kernel(self, source, args, options=()):
        with silence():
            program = cl.Program(self.context, source.read().text).build(list(options))
        kernel = cl.Kernel(program, source.read().name)
        kernel.set_args(*args)
        return kernel

    def medians_us(self, launches, rounds):
        """`launches` maps a name to (kernel, global size, local size), or to a function."""
        names = list(launches)
        order = [name for _ in range(rounds) for name in random.sample(names, len(names))]
        events = [
            launches[n]() if callable(launches[n])
            else cl.enqueue_nd_range_kernel(self.queue, *launches[n])
            for n in order
        ]  # fmt: skip
        self.queue.finish()
        samples = {name: [] for name in names}
        for name, event in zip(order, events, strict=True):
            samples[name].append((event.profile.end - event.profile.start) / 1e3)
        return {name: statistics.median(times) for name, times in samples.items()}

    def sweep(self, kernel, global_size, sizes, picks=()):
        """Screen every size, then time the fastest, the picks and the default with care."""
        launches = {size: (kernel, global_size, size) for size in [*sizes, *picks, None]}
        self.medians_us({None: launches[None]}, 1)
        slow = self.medians_us({None: launches[None]}, 1)[None] > 5000
        if slow and self.info.type == "gpu":  # groups this small would take seconds each
            launches = {
                s: v for s, v in launches.items() if not s or np.prod(s) >= 24 or s in picks
            }
        rough = self.medians_us(launches, 1 if slow else 3)
        best = sorted(rough, key=rough.get)[: 6 if slow else 96]
        best = best[:24] + [size for size in best[24:] if rough[size] < 1.05 * rough[best[0]]]
        rounds = 7 if slow else int(np.clip(1e6 / len(best) / rough[best[0]], 11, 201))
        return self.medians_us({s: launches[s] for s in [*best, *picks, None]}, rounds)


judge_of = functools.cache(Judge)


class Enough(Exception):
    pass


def first_tried(
    count, space, measurer, global_size, hardware, journal, sampler=None, seed=0, exhaustive=False
):
    """The first candidates of a search, in the order that the sampler chooses."""
    from autotune.search.study import Search  # Optuna must not be loaded before a timed first run

    tried = []

    def note(trial):
        tried.append(trial.candidate)
        if len(tried) == count:
            raise Enough

    search = Search(
        space,
        measurer,
        global_size,
        hardware,
        journal=journal,
        sampler=sampler,
        seed=seed,
        on_trial=note,
        is_plain=not (hardware.cpu or space.parameters),
    )
    with contextlib.suppress(Enough):
        search.run(exhaustive=exhaustive)
    return tried
