"""Builders of reports, and of what a spreadsheet or another tool makes of them."""

import csv
import gzip
import io
import json

import pandas as pd
from hypothesis import settings

from autotune.report.formats.csv import write_csv
from autotune.report.read import read_reports
from autotune.report.table import COLUMNS

quick = settings(max_examples=30, derandomize=True, deadline=None, database=None)

OUTCOMES = {"default": 1234.5, "64": 12.25, "1024": [2345.678], "3": "wrong"}
SWEEP = [
    {"block_size_x": 32, "tile": 1, "width": 5, "time": 0.3, "times": [0.5, 0.2, 0.2]},
    {"block_size_x": 32, "tile": 2, "width": 5, "time": 0.1},
    {"block_size_x": 64, "tile": 1, "width": 5, "time": "CompilationFailedConfig"},
    {"block_size_x": 64, "tile": 2, "width": 5, "__error__": "RuntimeFailedConfig"},
]
SWEEP_KEYS = ["block_size_x", "tile", "width"]


def rows(device, outcomes, **shared):
    """`outcomes` maps "size PARAMETERS" to a time, a list of samples, a status or a row's cells."""
    result = []
    for candidate, outcome in outcomes.items():
        size, _, parameters = candidate.partition(" ")
        row = dict.fromkeys(COLUMNS) | {
            "device": device,
            "device_type": "gpu",
            "driver": "1.0",
            "compute_units": 8,
            "kernel": "blur",
            "global_size": "x".join(["1024"] * (max(c.count("x") for c in outcomes) + 1)),
            "kernel_limit": 256,
            "preferred_multiple": 32,
            "local_size": size,
            "parameters": parameters,
            **shared,
        }
        if isinstance(outcome, str):
            row |= {"status": outcome, "reason": f"it was {outcome}"}
        else:
            row |= outcome if isinstance(outcome, dict) else timed(outcome)
        result.append(row)
    return result


def timed(time, **cells):
    spread = (1.2, 0.998, 1, 1.002, 0.999)
    samples = time if isinstance(time, list) else [round(time * share, 3) for share in spread]
    median = sorted(samples)[len(samples) // 2]
    return {"status": "ok", "median_us": median, "samples_us": " ".join(map(str, samples)), **cells}


def table(device, outcomes, **shared):
    return pd.DataFrame(rows(device, outcomes, **shared))


def saved(path, device, outcomes, **shared):
    write_csv(rows(device, outcomes, **shared), path)
    return path


def clean_report(folder):
    return saved(folder / "clean.csv", "GPU, rev; 2", OUTCOMES, bytes=1536128)


def read(path):
    return read_reports([path]).drop(columns="report")


def resaved(clean, change=list, before="", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(change(list(csv.reader(clean.read_text().splitlines()))))
    path = clean.with_name("resaved.csv")
    path.write_bytes((before + text.getvalue()).encode())
    return path


def edit(**changes):
    def change(table):
        edits = [changes.get(column, str) for column in table[0]]
        return [table[0], *([f(c) for f, c in zip(edits, row, strict=True)] for row in table[1:])]

    return change


def kernel_tuner_cache(device="GPU", sweep=SWEEP, size=4096):
    head = {"device_name": device, "kernel_name": "conv", "problem_size": size}
    return json.dumps(head | {"tune_params_keys": SWEEP_KEYS, "cache": dict(enumerate(sweep))})


def written(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path
