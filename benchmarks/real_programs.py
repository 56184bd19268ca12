"""Real programs: is their output the same under `autotune run`, and what do they gain?

Each runs plain, under `--tune` and under `run`, twice, as the second start loads its cached binaries.
The gain is in kernel time: the median of runs with an empty cache over that of runs with the tuned one.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent / "programs"
FILTERS = "format=yuv420p,hwupload,unsharp_opencl,avgblur_opencl=3,sobel_opencl,transpose_opencl,hwdownload,format=yuv420p"


def programs(python, gpu, folder):
    """Each one's command, made only when it is asked for."""

    def script(name, *args):
        return [python, HERE / name, *args]

    def compiled(source, *libraries):
        subprocess.run(
            ["cc", "-O2", source, "-o", folder / source.stem, *libraries, "-lOpenCL"], check=True
        )
        return folder / source.stem

    examples = HERE.parents[1] / "examples"
    frames = f"testsrc2=d=2:s={'3840x2160' if gpu else '640x360'}"
    return {
        "heat.c": lambda: [compiled(examples / "heat.c"), *([4096, 2000] if gpu else [1024, 200])],
        "pipeline.py": lambda: [python, examples / "pipeline.py", *([3840, 2160, 2000] if gpu else [1280, 720, 100])],
        "pyclesperanto": lambda: script("clesperanto_pipeline.py", *(["gpu", 64, 1024] if gpu else ["cpu", 16, 256])),
        "OpenCV": lambda: script("opencv_filters.py", *([3840, 2160] if gpu else [1280, 720])),
        "gputools": lambda: script("gputools_filters.py", *([64, 512] if gpu else [16, 128])),
        "silx": lambda: script("silx_filters.py", 2048 if gpu else 256),
        "CLBlast": lambda: [compiled(HERE / "clblast_calls.c", "-lclblast"), 2048 if gpu else 256],
        "FFmpeg": lambda: f"ffmpeg -v error -init_hw_device opencl=o:0.0 -filter_hw_device o -f lavfi -i {frames} -vf {FILTERS} -f md5 -".split(),
        "darktable": lambda: ["sh", HERE / "darktable_export.sh", "2000x1500"],
    }  # fmt: skip


def measure(name, command, gpu, folder, runs):
    outputs = set()

    def start(*how, cache="tuned"):
        environment = os.environ | {
            "HOME": str(folder),
            "XDG_CACHE_HOME": str(folder / ".cache"),
            "AUTOTUNE_CACHE_DIR": str(folder / cache),
            "OPENCV_OPENCL_DEVICE": ":GPU:" if gpu else ":CPU:",
        }
        summary = folder / "summary.json"
        run = [sys.executable, "-m", "autotune", "run", *how, "--json", summary, "--"] * bool(how)
        began = time.perf_counter()
        done = subprocess.run(
            [*map(str, [*run, *command])], env=environment, capture_output=True, text=True
        )
        took_s = time.perf_counter() - began
        print(
            f"--- {name} {' '.join(how)} ({cache}), {took_s:.1f} s\n{done.stderr}", file=sys.stderr
        )
        done.check_returncode()
        outputs.add(done.stdout)
        return json.loads(summary.read_text()) if how else {}, took_s  # fmt: skip

    plain_s = [start()[1] for _ in range(2)][-1]
    tuned, tune_s = start("--tune")
    start("--tune")
    pairs = [(start("-v", cache="empty")[0], start("-v")[0]) for _ in range(runs)]
    before_us, after_us = (
        statistics.median(run["device_us"] for run in side) for side in zip(*pairs, strict=True)
    )
    changeable_us = sum(line["device_us"] for line in tuned["launches"] if line["changeable"])
    print(
        f"{name:14} output {'same' if len(outputs) == 1 else 'DIFFERS'}; "
        f"could change {changeable_us / (tuned['device_us'] or 1):.0%}; "
        f"tuning {tuned['tuning_s']:.1f} s ({tune_s - plain_s:.1f} s over a plain run); "
        f"kernels {before_us / 1e3:.1f} to {after_us / 1e3:.1f} ms, {before_us / after_us:.2f}x; "
        f"saved {(before_us - after_us) / 1e3:.1f} ms, said {tuned['saved_us'] / 1e3:.1f}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="by default, all")
    parser.add_argument("--gpu", action="store_true", help="use sizes and devices for a GPU")
    parser.add_argument("--python", default=sys.executable, help="one that has the libraries")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    for name in options.names or programs("", False, Path()):
        with tempfile.TemporaryDirectory() as folder:
            try:
                command = programs(options.python, options.gpu, Path(folder))[name]()
                measure(name, command, options.gpu, Path(folder), options.runs)
            except subprocess.CalledProcessError as error:
                print(f"{name:14} failed with status {error.returncode}", flush=True)


if __name__ == "__main__":
    main()
