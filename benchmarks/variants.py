"""Macros and local size together, on the register-tiled matrix product, against Kernel Tuner's
genetic_algorithm with its default settings. Each run is a fresh process with empty caches."""

import argparse
import statistics
import time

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
    problem, timeline = product(n), []
    began = time.perf_counter()

    def note(trial, _):
        if trial.right and trial.candidate.local_size:
            timeline.append((time.perf_counter() - began, trial.median_us, trial.candidate))

    result = autotune.tune(problem, device=device, seed=seed, progress=note)
    return time.perf_counter() - began, Candidate(result.local_size, result.parameters), timeline


def list_legal(n, device):
    with open_session(product(n), device) as session:
        listing = Listing(session)
    candidates = map(listing.space.__getitem__, range(len(listing.space)))
    return [c for c in candidates if np.prod(c.local_size) <= listing.build.limits.group]


def run_peer(n, device, legal):
    common.start_with_empty_caches()
    problem = product(n)
    names = [*common.BLOCK_NAMES[:2], *problem.parameters]
    values, allowed = common.kernel_tuner_space(
        [(*c.local_size, *c.parameters.values()) for c in legal], names
    )
    began = time.perf_counter()
    import kernel_tuner

    with common.silence():
        results, spent = kernel_tuner.tune_kernel(
            "matmul_registers", problem.kernel.read().text, (n, n), [*problem.args[:3], np.int32(n)], values,
            grid_div_x=["block_size_x", "TILE_X"], grid_div_y=["block_size_y", "TILE_Y"], restrictions=allowed,
            lang="OpenCL", strategy="genetic_algorithm", quiet=True, **common.kernel_tuner_device(device),
        )  # fmt: skip
    best = min((r for r in results if isinstance(r.get("time"), float)), key=lambda r: r["time"])
    pick = Candidate(
        (best["block_size_x"], best["block_size_y"]),
        {name: best[name] for name in problem.parameters},
    )
    note = f"{len({str([r[n] for n in names]) for r in results})} candidates, {spent['total_compile_time'] / 1e3:.1f} s of it building"
    return time.perf_counter() - began, pick, note


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("-n", type=int, default=1536)
    parser.add_argument("--runs", type=int, default=10, help="of each tuner")
    parser.add_argument("--peer-runs", type=int, help="fewer for the peer, to save time")
    options = parser.parse_args()
    n, device = options.n, options.device
    legal = common.apart(list_legal, n, device)
    ours = [common.apart(run_ours, n, device, seed) for seed in range(options.runs)]
    peer = [
        common.apart(run_peer, n, device, legal) for _ in range(options.peer_runs or options.runs)
    ]

    judge, problem = common.judge_of(device), product(n)
    args = judge.upload(problem.args)
    launches = {
        c: (
            judge.kernel(problem.kernel, args, [f"-D{k}={v}" for k, v in c.parameters.items()]),
            problem.launch_size(c),
            c.local_size,
        )
        for c in {run[1] for run in ours + peer}
    }
    times = judge.medians_us(launches, 51)
    goal_us = statistics.median(times[pick] for _, pick, _ in peer)
    print(
        f"{judge.info.name}, n = {n}, {len(legal):,} candidates; the peer's median pick takes {goal_us:.0f} µs"
    )
    for seconds, pick, note in peer:
        print(f"genetic_algorithm: {seconds:.1f} s, {times[pick]:.0f} µs, {pick}; {note}")
    for seconds, pick, timeline in ours:
        reached = next(
            (f"after {at:.1f} s" for at, time_us, _ in timeline if time_us <= 1.01 * goal_us),
            "never",
        )
        builds = len({str(c.parameters) for *_, c in timeline})
        print(
            f"autotune: {seconds:.1f} s, {times[pick]:.0f} µs, {pick}; {len(timeline)} candidates of {builds} builds; within 1% of the peer {reached}"
        )


if __name__ == "__main__":
    main()
