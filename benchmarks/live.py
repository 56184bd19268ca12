"""Both tuners on the same kernels, data and legal sizes, judged by a separate sweep.

Each tuner runs in a process of its own, so its first problem pays for starting up. Ours checks
every output; Kernel Tuner's bayes_opt checks none.
"""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import autotune
from autotune.opencl.devices import read_limits
from autotune.sizes import format_size
from autotune.space.space import list_space
from benchmarks import common, problems


def run_ours(names, cpu, device, runs):
    common.start_cold()
    outcome = {name: [] for name in names}
    for name in names:
        problem = problems.make(name, cpu)
        for seed in range(runs):
            began = time.perf_counter()
            result = autotune.tune(problem, device=device, seed=seed, cache=False)
            outcome[name].append(
                (time.perf_counter() - began, result.local_size, len(result.rows) - 1)
            )
    return outcome


def run_peer(legal, cpu, device):
    common.start_cold()
    outcome = {}
    for name, sizes in legal.items():
        problem = problems.make(name, cpu)
        names = common.BLOCK_NAMES[: len(problem.global_size)]
        values, allowed = common.kernel_tuner_space(sizes, names)
        began = time.perf_counter()
        import kernel_tuner

        with common.silence():
            results, _ = kernel_tuner.tune_kernel(
                name, problem.kernel.read().text, problem.global_size, problem.args, values,
                restrictions=allowed, lang="OpenCL", strategy="bayes_opt",
                strategy_options={"max_fevals": min(80, len(sizes))}, quiet=True,
                **common.kernel_tuner_device(device),
            )  # fmt: skip
        best = min(
            (r for r in results if isinstance(r.get("time"), float)), key=lambda r: r["time"]
        )
        outcome[name] = time.perf_counter() - began, tuple(best[n] for n in names)
    return outcome


def list_legal(names, device):
    judge = common.Judge(device)
    cpu = judge.info.type == "cpu"
    legal = {}
    for name in names:
        problem = problems.make(name, cpu)
        limits = read_limits(judge.kernel(problem.kernel, judge.upload(problem.args)), judge.device)
        legal[name] = list(map(tuple, list_space(limits, problem.global_size).sizes.tolist()))
    return judge.info.name, cpu, legal


def judge_picks(legal, cpu, device, picks):
    judge, times = common.Judge(device), {}
    for name, sizes in legal.items():
        problem = problems.make(name, cpu)
        args = judge.upload(problem.args)
        times[name] = judge.sweep(
            judge.kernel(problem.kernel, args), problem.global_size, sizes, picks[name]
        )
    return times


def apart(function, *args):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(problems.SIZES), help="kernels to run")
    parser.add_argument("--device")
    parser.add_argument("--runs", type=int, default=1, help="of our tuner; the first one is timed")
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    device_name, cpu, legal = apart(list_legal, options.names, options.device)
    ours = apart(run_ours, options.names, cpu, options.device, options.runs)
    peer = {} if options.no_peer else apart(run_peer, legal, cpu, options.device)
    picks = {n: [run[1] for run in ours[n]] + [*peer.get(n, ())[1:]] for n in legal}
    judged = apart(judge_picks, legal, cpu, options.device, picks)

    print(f"{device_name}; loss is against the best size of the judge's sweep\n")
    print(
        "| Kernel | Legal | Best µs | Tried | Ours s | Peer s | Ratio | Our loss | Peer's loss "
        "| Gain over default | Runs within 1% | Worst against default |\n" + "|---" * 12 + "|"
    )
    for name, times in judged.items():
        best = min(time_us for size, time_us in times.items() if size)
        seconds, pick, tried = ours[name][0]
        mine = [times[run[1]] for run in ours[name]]
        versus = ["", "", ""]
        if name in peer:
            peer_s, peer_pick = peer[name]
            versus = [
                f"{peer_s:.1f}",
                f"{peer_s / seconds:.1f}×",
                f"{times[peer_pick] / best - 1:.1%}",
            ]
        cells = [name, len(legal[name]), f"{best:.0f}", tried, f"{seconds:.2f}", *versus[:2]]
        cells += [
            f"{mine[0] / best - 1:.1%} ({format_size(pick)})",
            versus[2],
            f"{times[None] / mine[0]:.2f}×",
        ]
        cells += [
            f"{sum(t <= 1.01 * best for t in mine)} of {len(mine)}",
            f"{times[None] / max(mine):.3f}×",
        ]
        print("| " + " | ".join(map(str, cells)) + " |")


if __name__ == "__main__":
    main()
