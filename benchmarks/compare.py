"""Times `autotune compare` on generated reports, and counts its verdicts on simulated noise.

Run `python -m benchmarks.compare`. Times and memory are those of a whole fresh process.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from autotune.report.compare.runs import TOLERANCE
from autotune.report.compare.verdicts import verdict_on_samples
from autotune.report.formats.csv import write_csv
from autotune.report.table import COLUMNS, DEFAULT_LAUNCH, Row

ROWS = 5_000
COMMAND = "import typer; from autotune.cli.compare import compare; typer.run(compare)"


def report(device: int, kernel: str, problems: int, seed: int) -> Iterator[Row]:
    rng = np.random.default_rng(seed)
    samples = (rng.uniform(50, 500, (ROWS, 1)) * rng.normal(1, 0.01, (ROWS, 5))).round(3)
    for row, times in enumerate(samples.tolist()):
        problem, index = divmod(row, ROWS // problems)
        yield dict.fromkeys(COLUMNS) | {
            "device": f"Generated GPU {device}",
            "device_type": "gpu",
            "driver": "1.0",
            "compute_units": 64,
            "kernel": f"{kernel}_{problem}",
            "global_size": "7680x4320",
            "kernel_limit": 8192,
            "preferred_multiple": 32,
            "local_size": f"{index % 100 + 1}x{index // 100 + 1}" if index else DEFAULT_LAUNCH,
            "status": "ok",
            "median_us": sorted(times)[2],
            "samples_us": " ".join(map(str, times)),
            "source": "0123456789ab",
            "axis_limits": "1024x1024x64",
            "pad": "xy",
            "bytes": 265_420_800,
        }


def measure(label: str, *arguments: str | Path) -> None:
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-c", COMMAND, *arguments], stdout=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{label}: the command failed")
    print(
        f"{label:<48}{time.perf_counter() - start:6.2f} s"
        f"{usage.ru_utime + usage.ru_stime:7.2f} s CPU{usage.ru_maxrss * 1024 / 1e6:7.0f} MB",
        flush=True,
    )


def speed(counts: list[int]) -> None:
    for count in counts:
        for devices, problems in ((count, 1), (50, 10)):
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                for number in range(count):
                    rows = report(number % devices, f"kernel{number // devices}", problems, number)
                    write_csv(rows, folder / f"{number:04}.csv")
                label = f"{count} reports, {devices} devices, {problems} per report"
                measure(label, folder)
                if count <= 50:
                    measure(f"{label}, --json", folder, "--json")
                    measure(f"{label}, --html", folder, "--html", folder / "page.html")
                    print(f"  the page has {(folder / 'page.html').stat().st_size / 1e6:.1f} MB")


def verdicts(trials: int = 1_000) -> None:
    rng = np.random.default_rng(0)
    for count, noise in ((6, 0.005), (6, 0.02), (6, 0.1), (30, 0.02), (30, 0.1)):
        for ratio in (1.0, 1.1):
            times = rng.lognormal(0, noise, (trials, 2, count))
            found = Counter(
                verdict_on_samples(before, ratio * after, TOLERANCE).verdict
                for before, after in times
            )
            print(f"{count} samples, noise {noise:.1%}, true ratio {ratio}: {dict(found)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", nargs="*", type=int, default=[50, 500])
    speed(parser.parse_args().reports)
    verdicts()
