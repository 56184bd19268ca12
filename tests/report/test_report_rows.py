"""Builds the reports that the other report tests use, and checks that they read back."""

import tempfile
from pathlib import Path

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from autotune.report.formats.csv import write_csv
from autotune.report.read import read_reports
from autotune.report.table import COLUMNS

quick = settings(max_examples=30, derandomize=True, deadline=None, database=None)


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


names = st.text(st.sampled_from("ab=+-@'\",;\n <é"), min_size=1).map(str.strip).filter(bool)


@quick
@given(names, names, st.floats(0.01, 1e9))
def test_a_written_report_reads_back(device, kernel, time):
    with tempfile.TemporaryDirectory() as folder:
        path = saved(Path(folder) / "r.csv", device, {"8 A=-1": [time]}, kernel=kernel)
        (row,) = read_reports([path]).itertuples()
    assert (row.device, row.kernel, row.parameters) == (device, kernel, "A=-1")
    assert (row.median_us, float(row.samples_us)) == (time, time)
