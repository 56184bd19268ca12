"""Macros and local size together, on the register-tiled matrix product, against Kernel Tuner's
genetic_algorithm with its default settings. Each run is a fresh process with empty caches."""

import argparse
import random
import statistics
import sys

import numpy as np

import autotune
from autotune.candidate import Candidate
from autotune.targets import load as targets
from autotune.tuning.listing import Listing
from autotune.worker.session import open_session
from benchmarks import common


def product(n):
    return next(
        targets.load(targets.locate("matmul"), targets.Flags("matmul_registers", keywords={"n": n}))
    )


def run_ours(n, device, seed):
    common.start_with_empty_caches()
    problem, run = product(n), common.Run()

    def note(trial, _):
        if trial.right and trial.candidate.local_size:
            run.note(trial.candidate, trial.median_us)

    result = autotune.tune(problem, device=device, seed=seed, progress=note)
    return run.finish(Candidate(result.local_size, result.parameters))


def list_legal(n, device):
    with open_session(product(n), device) as session:
        listing = Listing(session)
    candidates = map(listing.space.__getitem__, range(len(listing.space)))
    return [c for c in candidates if np.prod(c.local_size) <= listing.build.limits.group]


def run_peer(n, device, seed, legal):
    common.start_with_empty_caches()
    problem = product(n)
    names = [*common.BLOCK_NAMES[:2], *problem.parameters]
    values, allowed = common.kernel_tuner_space(
        [(*c.local_size, *c.parameters.values()) for c in legal], names
    )
    random.seed(seed)
    np.random.seed(seed)
    run = common.Run()
    import kernel_tuner

    with common.silence():
        results, _ = kernel_tuner.tune_kernel(
            "matmul_registers", problem.kernel.read().text, (n, n), [*problem.args[:3], np.int32(n)], values,
            grid_div_x=["block_size_x", "TILE_X"], grid_div_y=["block_size_y", "TILE_Y"], restrictions=allowed,
            lang="OpenCL", strategy="genetic_algorithm", quiet=True, **common.kernel_tuner_device(device),
        )  # fmt: skip

    def candidate_of(result):
        size = result["block_size_x"], result["block_size_y"]
        return Candidate(size, {name: result[name] for name in problem.parameters})

    run.note_kernel_tuner(results, candidate_of)
    return run.finish(run.leader)


def judge_picks(n, device, runs):
    """Time each final pick, and each earlier one that its tuner found near the slowest of those."""
    slowest_us = max(run.leaders[-1].time_us for run in runs)
    picks = {run.pick for run in runs}
    picks |= {e.candidate for run in runs for e in run.leaders if e.time_us < 1.1 * slowest_us}
    judge, problem = common.judge_of(device), product(n)
    args, launches = judge.upload(problem.args), {}
    for pick in picks:
        kernel = judge.kernel(
            problem.kernel, args, [f"-D{k}={v}" for k, v in pick.parameters.items()]
        )
        launches[pick] = kernel, problem.launch_size(pick), pick.local_size
    return judge.info.name, judge.medians_us(launches, 51)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("-n", type=int, default=1536)
    parser.add_argument("--runs", type=int, default=10, help="of each tuner")
    options = parser.parse_args()
    n, device = options.n, options.device
    legal = common.apart(list_legal, n, device)
    ours, peer = [], []
    for seed in range(options.runs):
        ours.append(common.apart(run_ours, n, device, seed))
        peer.append(common.apart(run_peer, n, device, seed, legal))
        print(f"{ours[-1].seconds:.1f} s against {peer[-1].seconds:.1f} s", file=sys.stderr)
    name, times = judge_picks(n, device, ours + peer)

    goal_us = statistics.median(times[run.pick] for run in peer)
    print(f"{name}, n = {n}, {len(legal):,} candidates. The peer's median pick: {goal_us:.0f} µs")
    for tuner, runs in {"genetic_algorithm": peer, "ours": ours}.items():
        for run in runs:
            print(
                f"{tuner}: {run.seconds:.1f} s, as good after {run.seconds_to(goal_us, times):.1f} s; "
                f"{times[run.pick]:.0f} µs, {run.pick}"
            )
    tenth_s = statistics.median(run.seconds for run in peer) / 10
    had = [run for run in ours if run.seconds_to(goal_us, times) <= tenth_s]
    done = sum(run.seconds <= tenth_s for run in had)
    print(f"After {tenth_s:.1f} s, {len(had)} of our runs had as good a pick; {done} were done.")


if __name__ == "__main__":
    main()
