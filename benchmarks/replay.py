"""Replays the search over recorded reports: the best time among the first N distinct candidates,
as a share of the best there is, averaged over seeds; then the mean and the worst over problems.

Each tuner is told N. Ours stops sooner if its own rule says so.
"""

import argparse
import json
import random
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import optuna
import pandas as pd

from autotune.candidate import Candidate, Trial
from autotune.errors import AutotuneError
from autotune.measure.recorded import RecordedMeasurer
from autotune.report.read import read_reports
from autotune.report.table import UNKNOWN
from autotune.search.journal import Journal
from autotune.search.prior import Hardware
from autotune.sizes import DEFAULT_LAUNCH, parse_size
from autotune.space.space import Space
from autotune.targets.load import parse_keyword
from benchmarks import common


@dataclass
class Landscape:
    name: str
    global_size: tuple
    hardware: Hardware
    trials: dict
    medians_us: dict


def landscapes(files):
    table = read_reports(files)
    table = table[table.local_size != DEFAULT_LAUNCH]
    for (_, device, kernel, whole), rows in table.groupby(
        ["report", "device", "kernel", "global_size"], sort=False
    ):
        trials, medians = {}, {}
        for row in rows.itertuples():
            parameters = dict(map(parse_keyword, row.parameters.split()))
            candidate = Candidate(parse_size(row.local_size), parameters)
            samples = tuple(map(float, row.samples_us.split())) or (row.median_us,)
            trials[candidate] = trial = Trial(candidate, row.status, samples)
            if trial.right:
                medians[candidate] = row.median_us
        # Other tools' files record no limits; these are common on GPUs.
        usual = {"compute_units": 64, "preferred_multiple": 32, "kernel_limit": 1024}
        facts = [
            guess if pd.isna(v := getattr(row, name)) else int(v) for name, guess in usual.items()
        ]
        axes = len(candidate.local_size)
        size = (
            (*parse_size(whole), 1, 1)[:axes] if whole not in ("", UNKNOWN) else (1 << 20,) * axes
        )
        if medians:
            hardware = Hardware(row.device_type == "cpu", *facts)
            yield Landscape(f"{kernel} {whole} on {device}", size, hardware, trials, medians)


def population(count):
    """The peers' usual 10 to 50 random starts would be all of a small budget."""
    return int(np.clip(count // 4, 4, 20))


def with_sampler(make_sampler):
    def order(landscape, count, seed):
        space, measurer = (
            Space.of(list(landscape.trials)),
            RecordedMeasurer(landscape.trials.values(), seed),
        )
        return common.first_tried(
            count,
            space,
            measurer,
            landscape.global_size,
            landscape.hardware,
            Journal(),
            make_sampler(count, seed),
            seed,
        )

    return order


def with_kernel_tuner(strategy):
    def order(landscape, count, seed):
        import kernel_tuner

        points = {(*c.local_size, *c.parameters.values()): c for c in landscape.trials}
        first = next(iter(landscape.trials))
        names = [*common.BLOCK_NAMES[: len(first.local_size)], *first.parameters]
        values, allowed = common.kernel_tuner_space(points, names)
        cache = {
            ",".join(map(str, point)): dict(zip(names, point, strict=True))
            | {"time": landscape.medians_us.get(c, "RuntimeFailedConfig")}
            | dict.fromkeys(["compile_time", "verification_time", "benchmark_time"], 0)
            for point, c in points.items()
        }
        head = {"device_name": "replay", "kernel_name": "k", "problem_size": landscape.global_size}
        head |= {"tune_params_keys": names, "tune_params": values, "objective": "time"}
        options = {"max_fevals": min(count, len(points)), "popsize": population(count)}
        if strategy != "bayes_opt":  # small generations must not run out before the budget does
            options["maxiter"] = 10 * count
        random.seed(seed)
        np.random.seed(seed)
        with tempfile.TemporaryDirectory() as folder, common.silence():
            path = Path(folder, "cache.json")
            path.write_text(json.dumps(head | {"cache": cache}))
            results, _ = kernel_tuner.tune_kernel(
                "k", "__kernel void k() {}", landscape.global_size, [], values, lang="OpenCL",
                restrictions=allowed, cache=str(path), simulation_mode=True, strategy=strategy,
                strategy_options=options, quiet=True,
            )  # fmt: skip
        tried = dict.fromkeys(tuple(result[name] for name in names) for result in results)
        return [points[point] for point in tried if point in points]

    return order


PEERS = {
    "tpe": with_sampler(
        lambda count, seed: optuna.samplers.TPESampler(
            n_startup_trials=population(count), seed=seed
        )
    ),
    "random": lambda landscape, _, seed: random.Random(seed).sample(
        list(landscape.trials), len(landscape.trials)
    ),
    **{name: with_kernel_tuner(name) for name in ("bayes_opt", "genetic_algorithm", "pso")},
}


def shares(order, landscape, after, seeds):
    best_us, runs = min(landscape.medians_us.values()), []
    for seed in range(seeds):
        tried = [order(landscape, count, seed)[:count] for count in after]
        runs.append(
            [best_us / min(landscape.medians_us.get(c, np.inf) for c in own) for own in tried]
        )
    return np.mean(runs, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument(
        "--after", default="10,20", type=lambda text: list(map(int, text.split(",")))
    )
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument(
        "--peers", action="store_true", help="add Kernel Tuner's strategies, TPE and random search"
    )
    parser.add_argument("--each", action="store_true", help="list every problem")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    try:
        problems = list(landscapes(options.files))
    except AutotuneError as error:
        parser.exit(1, f"{error}\n")
    summary = {}
    for name, order in {
        "autotune": with_sampler(lambda *_: None),
        **(PEERS if options.peers else {}),
    }.items():
        table = np.array([shares(order, p, options.after, options.seeds) for p in problems])
        summary[name] = {
            str(count): {"mean": round(column.mean(), 4), "worst": round(column.min(), 4)}
            for count, column in zip(options.after, table.T, strict=True)
        }
        if not options.json:
            cells = (
                f"after {n}: {s['mean']:.3f} (worst {s['worst']:.3f})"
                for n, s in summary[name].items()
            )
            print(f"{name:<18}", "  ".join(cells), flush=True)
            for problem, row in zip(problems, table, strict=True) if options.each else ():
                print(f"  {problem.name}:", *(f"{share:.3f}" for share in row))
    if options.json:
        own = summary.pop("autotune")
        print(json.dumps(own | ({"peers": summary} if summary else {})))


if __name__ == "__main__":
    main()
