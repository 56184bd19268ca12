"""Several tuners on the same kernels, data and legal sizes, judged by a separate sweep.

Each run of each tuner is a process of its own, whose compiler caches are on and start empty. So its
first problem pays for starting up. Ours checks every output; the others check none.
"""

import argparse
import math
import sys
from statistics import geometric_mean, median
from typing import NamedTuple

from autotune.opencl.devices import read_limits
from autotune.space.space import list_space
from benchmarks import common, problems
from benchmarks.tuners import TUNERS

PEERS = [name for name in TUNERS if name != "ours"]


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
        run = common.Run()
        runs[name] = run.finish(TUNERS[tuner](run, problem, sizes, options.device, seed))
        print(f"{tuner}, {name}: {run.seconds:.2f} s", file=sys.stderr)
    return runs


def judge_picks(legal, cpu, device, picks):
    judge, times = common.judge_of(device), {}
    for name, sizes in legal.items():
        problem = problems.make(name, cpu)
        kernel = judge.kernel(problem.kernel, args := judge.upload(problem.args))
        times[name] = judge.sweep(kernel, problem.global_size, sizes, picks[name])
        del args
    return times


class Score(NamedTuple):
    finish_s: float  # the median over runs
    as_good_s: float  # likewise, until it had a pick as good as ours
    loss: float  # of the worst run, against the best size

    def __str__(self):
        as_good = f"{self.as_good_s:.2f}" if self.as_good_s < math.inf else "never"
        return f"{self.finish_s:.2f} ({as_good}), {self.loss:.1%}"


def score(runs, times, goal_us):
    return Score(
        median(run.seconds for run in runs),
        median(run.seconds_to(goal_us, times) for run in runs),
        max(times[run.pick] for run in runs) / min(times.values()) - 1,
    )


def print_ratios(peer, scores):
    first, *later = [(own[peer], own["ours"]) for own in scores]
    print(f"{peer} takes {first[0].finish_s / first[1].finish_s:.1f}× our time on a first problem")
    if finish := [theirs.finish_s / ours.finish_s for theirs, ours in later]:
        print(f"  {geometric_mean(finish):.1f}× on later ones")
    if as_good := [t.as_good_s / o.as_good_s for t, o in later if t.as_good_s < math.inf]:
        print(
            f"  {geometric_mean(as_good):.1f}× to as good a pick, on the {len(as_good)} that it got"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(problems.SIZES), help="kernels to run")
    parser.add_argument("--device")
    parser.add_argument("--runs", type=int, default=3, help="of each tuner")
    parser.add_argument("--peer", action="append", choices=PEERS, help="all, if none is named")
    parser.add_argument("--buffer-mb", type=int, default=0, help="enlarge an input and the output")
    options = parser.parse_args()
    tuners = ["ours", *(options.peer or PEERS)]
    device_name, cpu, legal = common.apart(list_legal, options)
    runs = {name: {tuner: [] for tuner in tuners} for name in legal}
    for seed in range(options.runs):
        for tuner in tuners:
            for name, run in common.apart(run_tuner, tuner, legal, cpu, options, seed).items():
                runs[name][tuner].append(run)
    picks = {name: [run.pick for own in runs[name].values() for run in own] for name in legal}
    judged = common.apart(judge_picks, legal, cpu, options.device, picks)

    print(f"{device_name}: seconds to finish (and to a pick as good as ours), and the loss\n")
    print("| Kernel | Launch, µs | Legal | Gain |", " | ".join(tuners), "|")
    print("|---" * (4 + len(tuners)) + "|")
    scores = []
    for name, times in judged.items():
        ours_us = median(times[run.pick] for run in runs[name]["ours"])
        scores.append({tuner: score(own, times, ours_us) for tuner, own in runs[name].items()})
        cells = [f"`{name}`", f"{ours_us:,.0f}", len(legal[name]), f"{times[None] / ours_us:.2f}×"]
        print("|", " | ".join(map(str, [*cells, *scores[-1].values()])), "|")
    for peer in tuners[1:]:
        print_ratios(peer, scores)


if __name__ == "__main__":
    main()
