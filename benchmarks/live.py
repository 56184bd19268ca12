"""Several tuners on the same kernels, data and legal sizes, judged by a separate sweep.

Each run of each tuner is a process of its own, whose compiler caches are on and start empty. So its
first problem pays for starting up. Ours checks every output; the others check none.
"""

import argparse
import math
import time
from statistics import geometric_mean, median
from typing import NamedTuple

from autotune.opencl.devices import read_limits
from autotune.space.space import list_space
from benchmarks import common, problems
from benchmarks.tuners import TUNERS

AS_GOOD = 1.01


class Run(NamedTuple):
    seconds: float
    pick: tuple
    timed_after_s: dict  # by size


def list_legal(options):
    judge, legal = common.judge_of(options.device), {}
    cpu = judge.info.type == "cpu"
    for name in options.names:
        problem = problems.make(name, cpu)
        limits = read_limits(judge.kernel(problem.kernel, judge.upload(problem.args)), judge.device)
        legal[name] = list(map(tuple, list_space(limits, problem.global_size).sizes.tolist()))
    return judge.info.name, cpu, legal


def run_tuner(tuner, legal, cpu, options, seed):
    common.start_with_empty_caches()
    runs = {}
    for name, sizes in legal.items():
        problem = problems.make(name, cpu, options.buffer_mb)
        began = time.time()
        pick, timed_at = TUNERS[tuner](problem, sizes, options.device, seed)
        runs[name] = Run(time.time() - began, pick, {s: at - began for s, at in timed_at.items()})
    return runs


def judge_picks(legal, cpu, device, picks):
    judge, times = common.judge_of(device), {}
    for name, sizes in legal.items():
        problem = problems.make(name, cpu)
        kernel = judge.kernel(problem.kernel, args := judge.upload(problem.args))
        times[name] = judge.sweep(kernel, problem.global_size, sizes, picks[name])
        del args
    return times


def cell(runs, times, goal_us):
    """Medians of the time to finish and of the time to a pick as good as ours; the worst loss."""
    good = {size for size, time_us in times.items() if size and time_us <= AS_GOOD * goal_us}
    reached_s = median(
        min((at for size, at in run.timed_after_s.items() if size in good), default=math.inf)
        for run in runs
    )
    reached = f"{reached_s:.2f}" if reached_s < math.inf else "never"
    loss = max(times[run.pick] for run in runs) / min(times.values()) - 1
    return f"{median(run.seconds for run in runs):.2f} ({reached}), {loss:.1%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(problems.SIZES), help="kernels to run")
    parser.add_argument("--device")
    parser.add_argument("--runs", type=int, default=1, help="of each tuner")
    parser.add_argument("--tuners", default=",".join(TUNERS), type=lambda text: text.split(","))
    parser.add_argument("--buffer-mb", type=int, default=0, help="enlarge an input and the output")
    options = parser.parse_args()
    device_name, cpu, legal = common.apart(list_legal, options)
    runs = {name: {tuner: [] for tuner in options.tuners} for name in legal}
    for seed in range(options.runs):
        for tuner in options.tuners:
            for name, run in common.apart(run_tuner, tuner, legal, cpu, options, seed).items():
                runs[name][tuner].append(run)
    picks = {name: [run.pick for own in runs[name].values() for run in own] for name in legal}
    judged = common.apart(judge_picks, legal, cpu, options.device, picks)

    print(f"{device_name}: seconds to finish (to time a size as good as our pick), and the loss\n")
    print("| Kernel | Launch, µs | Legal | Gain |", " | ".join(options.tuners), "|")
    print("|---" * (4 + len(options.tuners)) + "|")
    for name, times in judged.items():
        ours_us = median(times[run.pick] for run in runs[name]["ours"])
        cells = [f"`{name}`", f"{ours_us:,.0f}", len(legal[name]), f"{times[None] / ours_us:.2f}×"]
        cells += [cell(own, times, ours_us) for own in runs[name].values()]
        print("|", " | ".join(map(str, cells)), "|")

    def ratio(name, tuner):
        theirs, ours = (median(run.seconds for run in runs[name][t]) for t in (tuner, "ours"))
        return theirs / ours

    first, *later = legal
    for tuner in options.tuners[1:]:
        mean = geometric_mean([ratio(name, tuner) for name in later] or [math.nan])
        print(f"{tuner} takes {mean:.1f}× our time; {ratio(first, tuner):.1f}× for a first problem")


if __name__ == "__main__":
    main()
