"""The analysis of kernels as blind or group-aware, against clang's IR.

    python -m benchmarks.groups FILE_OR_FOLDER...

Each argument is one row. A line of NAME.options, beside NAME.cl, holds the options of one build;
a kernel is judged in the first build that has it. The time is that of reading a file afresh and
judging all its kernels, the least of three tries.
"""

import shlex
import statistics
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from autotune.kernel import groups
from autotune.kernel.code import Code
from autotune.kernel.text import kernel_names
from tests.kernel import oracle

COLUMNS = ["files", "kernels", "judged", "truly blind", "recognised", "wrongly blind", "wrongly splittable"]  # fmt: skip


def analyse_all(code, names):
    """Each kernel's verdict, and the milliseconds for all of them."""
    times = []
    for _ in range(3):
        groups._read.cache_clear()
        began = time.perf_counter()
        uses = {name: groups.analyse(replace(code, name=name)) for name in names}
        times.append(time.perf_counter() - began)
    return uses, min(times) * 1e3


def measure(path, counts):
    """Add the file's kernels to the counts. Returns the milliseconds of its slowest build."""
    text, listed = path.read_text(errors="replace"), path.with_suffix(".options")
    builds = listed.read_text().splitlines() if listed.exists() else [""]
    written, judged, times = set(kernel_names(text)), set(), []
    for options in map(shlex.split, builds):
        truths = oracle.judge(text, [f"-I{path.parent}", *options]) or {}
        code = Code.of(text, options, path.parent)
        uses, ms = analyse_all(code, truths or written)
        times.append(ms)
        for name in sorted(truths.keys() - judged):
            truth, use = truths[name], uses[name]
            counts["truly blind"] += not truth.group_aware
            counts["recognised"] += not truth.group_aware and not use.group_aware
            counts["wrongly blind"] += truth.group_aware and not use.group_aware
            counts["wrongly splittable"] += use.splittable and not truth.splittable
            if truth.group_aware != use.group_aware:
                print(f"{path.name}: {name}: {use.reason or 'WRONGLY BLIND'}", file=sys.stderr)
        judged |= truths.keys()
    counts.update(files=1, kernels=len(written | judged), judged=len(judged))
    return max(times)


def main():
    if not oracle.CLANG or len(sys.argv) < 2:
        sys.exit(f"{__doc__}\nIt needs clang.")
    print("| Source |", " | ".join(COLUMNS), "| median ms | worst ms |")
    print("|---" * (len(COLUMNS) + 3) + "|")
    for place in map(Path, sys.argv[1:]):
        counts = Counter()
        paths = sorted(place.rglob("*.cl")) if place.is_dir() else [place]
        times = [measure(path, counts) for path in paths] or [0]
        cells = " | ".join(str(counts[column]) for column in COLUMNS)
        print(f"| {place.name} | {cells} | {statistics.median(times):.1f} | {max(times):.1f} |")


if __name__ == "__main__":
    main()
