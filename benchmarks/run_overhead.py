"""What `autotune run` adds to a launch and to a program, where it applies a stored size."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUN = [sys.executable, "-m", "autotune", "run"]


def timed(*command):
    began = time.perf_counter()
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return float(printed), time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", action="store_true", help="leave the driver's launch in")
    how = ["20000"] if parser.parse_args().real else ["1000000", "stub"]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["AUTOTUNE_CACHE_DIR"] = folder
        source, loop = Path(__file__).parent / "programs" / "launch_loop.c", f"{folder}/loop"
        subprocess.run(["cc", "-O2", source, "-o", loop, "-lOpenCL"], check=True)
        subprocess.run([*RUN, "--tune", loop, "100"], check=True)
        pairs = [(timed(loop, *how)[0], timed(*RUN, loop, *how)[0]) for _ in range(5)]
        plain_ns, layered_ns = map(min, zip(*pairs, strict=True))
        print(
            f"A launch with three arguments: {plain_ns:.0f} ns, and {layered_ns:.0f} ns under run"
        )
        short = ["100", *how[1:]]
        added_s = [timed(*RUN, loop, *short)[1] - timed(loop, *short)[1] for _ in range(11)]
        print(f"A program takes {statistics.median(added_s):.3f} s longer under run")


if __name__ == "__main__":
    main()
