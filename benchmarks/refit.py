"""Refits the fitted records of autotune/search/constants.py to reports, by the replay's score: the
best speed found as a share of the best there is, averaged over problems, seeds and trial counts."""

import argparse
import random
import warnings
from dataclasses import replace

import numpy as np
import optuna

from autotune.errors import AutotuneError
from autotune.search import constants
from benchmarks import replay

# The trial counts at which each record's problems are scored.
AFTER = {"GPU": (5, 10, 20), "CPU": (5, 10, 20), "VARIANTS": (25, 50, 100)}
HOLD_OUT_EVERY = 3
SEARCH = replay.with_sampler(lambda seed: None)


def record_name(problem):
    """The record that this problem is evidence for."""
    if SEARCH(problem, 1, 0)[0].parameters:
        return "VARIANTS"
    return "CPU" if problem.hardware.cpu else "GPU"


def fields(record):
    """Without `variants`, which is fitted on problems of its own."""
    return {name: value for name, value in record._asdict().items() if name != "variants"}


def suggest(trial, value, path=""):
    """Each number within a factor of two of today's, rounded as it will be printed."""
    if isinstance(value, tuple):
        return value._replace(
            **{name: suggest(trial, own, f"{path}.{name}") for name, own in fields(value).items()}
        )
    return value and float(f"{value * 2 ** trial.suggest_float(path, -1, 1):.3g}")


def score(name, record, problems, seeds):
    shares = []
    for problem in problems:
        hardware = problem.hardware
        fitted = hardware.fitted._replace(variants=record) if name == "VARIANTS" else record
        changed = replace(problem, hardware=hardware._replace(refitted=fitted))
        shares.append(replay.shares(SEARCH, changed, AFTER[name], seeds))
    return np.mean(shares)


def refit(name, problems, options):
    """The best record found; today's, unless another scores higher."""
    today = getattr(constants, name)
    sampler = optuna.samplers.TPESampler(seed=options.seed, multivariate=True)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    # A trial that is never told, to learn the parameters' names.
    suggest(names := study.ask(), today)
    study.enqueue_trial(dict.fromkeys(names.params, 0.0))
    study.optimize(
        lambda trial: score(name, suggest(trial, today), problems, options.seeds), options.trials
    )
    return suggest(study.best_trial, today)


def report(name, problems, options):
    """Print the scores as comments and the record as Python."""
    random.Random(options.seed).shuffle(problems)
    held = max(1, len(problems) // HOLD_OUT_EVERY) if len(problems) > 1 else 0
    parts = {"fitted": problems[held:], "held out": problems[:held]}
    today, best = getattr(constants, name), refit(name, parts["fitted"], options)
    for label, part in parts.items():
        if part:
            before, after = (score(name, record, part, options.seeds) for record in (today, best))
            print(f"# {name}, {len(part)} {label}: {before:.4f} before, {after:.4f} after")
        else:
            print(f"# {name}: one problem, so none is held out and a gain proves nothing")
    if best == today:
        print("# Nothing scored higher than today's values.\n", flush=True)
        return
    lines = "".join(f"    {field}={value!r},\n" for field, value in fields(best).items())
    print(f"{name} = {type(best).__name__}(\n{lines})\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", metavar="REPORT")
    parser.add_argument("--trials", type=int, default=200, help="sets of values tried per record")
    parser.add_argument("--seeds", type=int, default=3, help="replays of each problem per trial")
    parser.add_argument("--seed", type=int, default=0, help="of the optimiser and the hold-out")
    options = parser.parse_args()
    if min(options.trials, options.seeds) < 1 or options.seed < 0:
        parser.error("--trials and --seeds must be at least 1, and --seed at least 0")
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    groups = {}
    try:
        for problem in replay.landscapes(options.files):
            groups.setdefault(record_name(problem), []).append(problem)
    except AutotuneError as error:
        parser.exit(1, f"{error}\n")
    if not groups:
        parser.exit(1, "The reports hold no timings of a right candidate.\n")
    for name, problems in groups.items():
        report(name, problems, options)


if __name__ == "__main__":
    main()
