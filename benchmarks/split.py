"""The installed command on a large batch, against a device-to-device copy of the same bytes."""

import argparse
import json
import resource
import subprocess
import sys
import time

import numpy as np
import pyopencl as cl

import autotune
from autotune.targets.load import BUNDLED
from benchmarks import common


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=1000)
    parser.add_argument("--device")
    parser.add_argument("--csv")
    options = parser.parse_args()
    common.start_with_empty_caches()
    command = ["autotune", "tune", "rgba_split", "--set", f"images={options.images}", "--json"]
    for flag in ("device", "csv"):
        command += [f"--{flag}", getattr(options, flag)] if getattr(options, flag) else []
    began = time.perf_counter()
    results = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    size = 4 * 1600 * 600 * options.images
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    print(
        f"{len(results)} kernels tuned in {time.perf_counter() - began:.1f} s, making the data included"
    )
    print(
        f"Peak memory of the command {peak / 1e9:.2f} GB; its input and reference are {2 * size / 1e9:.2f} GB"
    )

    judge = common.judge_of(options.device)
    source, target = (cl.Buffer(judge.context, cl.mem_flags.READ_WRITE, size) for _ in range(2))
    cl.enqueue_fill_buffer(judge.queue, source, np.random.default_rng(0).bytes(128), 0, size)
    launches = {"copy": lambda: cl.enqueue_copy(judge.queue, target, source)}
    for result in results:
        name, global_size = result["kernel"], tuple(result["global_size"])
        args = [source, target, np.uint32(1600 * 600)][: 2 + (name == "split_pixels")]
        kernel = judge.kernel(autotune.Source(BUNDLED / "rgba_split.cl", name), args)
        found = autotune.best_local_size(kernel, global_size)
        if list(found or ()) != (result["local_size"] or []):
            sys.exit(f"The lookup gave {found} for {name}, not {result['local_size']}")
        launches[name] = kernel, global_size, found
    times = judge.medians_us(launches, 21)
    print(f"{judge.info.name}: a device-to-device copy takes {times['copy']:.0f} µs")
    for result in results:
        name = result["kernel"]
        print(
            f"{name}: {launches[name][2]} from best_local_size(), {times[name]:.0f} µs, "
            f"{times[name] / times['copy']:.3f} of the copy's time, {result['speedup']:.2f}× the default"
        )


if __name__ == "__main__":
    main()
