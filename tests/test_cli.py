import json
import os
import pty
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pyopencl as cl
import pytest

from autotune.flags import parse_args
from autotune.opencl.driver_check import check_driver, timer_faults
from tests.support import DOUBLE, TREE

KERNEL = ["kernel.cl", "--global=48"]
ARGS = ["--arg=float[N]", "--arg=float[48]=0"]


def test_devices_labels_each_limit_and_checks_the_driver(cli, device):
    text = cli("devices", "--check", "--device", device.name).stdout
    assert re.search(r"Per-axis limits +x \d+, y \d+, z \d+ \(each bounds one side", text)
    assert re.search(
        rf"Device group limit +{device.max_work_group_size} \(bounds the product", text
    )
    assert (
        re.search("Driver check +passed", text) and "A kernel has a group limit of its own" in text
    )


def test_the_check_fails_a_driver_that_lies(device):
    context = cl.Context([device])
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    lie = "#define get_num_groups(axis) ((axis) == 1 ? 1 : get_global_size(axis) / get_local_size(axis))\n"
    (fault,) = check_driver(queue, "#undef get_num_groups\n" + lie)
    assert fault.startswith(
        "get_num_groups(1) returned 1, expected 2 (light kernel, global size 8192x2"
    )


@pytest.mark.parametrize(
    ("timer_s", "fault"),
    [(0.099, None), (0, "does not advance"), (0.0024, "host clock"), (4, "host clock")],
)
def test_the_timer_must_agree_with_the_host(timer_s, fault):
    faults = timer_faults([(0.1, timer_s), (0.3, timer_s)])
    assert fault in faults[0] if fault else not faults


def test_space_counts_explains_and_checks(cli, source):
    source(DOUBLE)
    report = json.loads(cli("space", *KERNEL, "--json").stdout)
    assert (
        report["legal"] == [[n] for n in range(1, 49) if 48 % n == 0]
        and report["driver_default"] in report["legal"]
    )
    assert "16 is legal" in cli("space", *KERNEL, "--check=16").stdout
    assert (
        "5 does not divide the global size 48"
        in cli("space", *KERNEL, "--check=5", status=1).stdout
    )
    text = cli("space", "kernel.cl", "--global=100003").stdout
    assert "bounds the product" in text and "bound each side" in text and "Legal sizes: 1\n" in text
    assert "SIMD lanes idle" in text and "padding (--pad, pad=True) would allow" in text


def test_tune_reports_in_every_format_and_measures_anothers_leaders(cli, source, tmp_path):
    source(TREE)
    command = [
        "tune",
        "kernel.cl",
        "--global=200",
        "--arg=int[N]=1",
        "--arg=int[1]=0",
        "--arg=local int",
    ]
    assert "--reference" in cli(*command, status=1).stderr
    done = cli(*command, "--reference=8", "--csv=a.csv", "--html=a.html", "--t4=a.json")
    assert "Rejected: wrong" in done.stdout and "Winner" in done.stdout
    assert "\x1b" not in done.stdout and not done.stderr
    report = pd.read_csv(tmp_path / "a.csv", dtype=str)
    assert list(report.local_size).count("default") == list(report.role).count("winner") == 1
    assert "tree" in cli("compare", "a.csv").stdout and "<svg" in (tmp_path / "a.html").read_text()
    cli(*command, "--reference=8", "--budget=1e-6", "--also", "a.csv", "a.json", "--csv=b.csv")
    assert set(report[report.role == "winner"].local_size) <= set(
        pd.read_csv(tmp_path / "b.csv", dtype=str).local_size
    )
    assert "overwritten" in cli(*command, "--also=a.csv", "--csv=a.csv", status=1).stderr


def test_a_python_file_and_several_global_sizes(cli, source, tmp_path):
    source(DOUBLE)
    (tmp_path / "my problem.py").write_text(
        "import numpy as np, autotune\nprint('loading')\n"
        "problem = autotune.Problem(autotune.Source('kernel.cl'), 6, [np.ones(6, 'f4'), np.zeros(6, 'f4')])\n"
    )
    assert json.loads(cli("tune", "my problem.py", "--json").stdout)["global_size"] == [6]
    results = json.loads(cli("tune", "transpose", "--global=6x4", "--global=3X5", "--json").stdout)
    assert [result["global_size"] for result in results] == [[6, 4], [3, 5]]


def test_all_devices(cli, source, cpu):
    source(DOUBLE)
    names = [device["name"] for device in json.loads(cli("devices", "--json").stdout)]
    done = cli("tune", "kernel.cl", "--global=2", *ARGS, "--device=all", "--param=P=1,2", "--json")
    assert all(name in done.stdout for name in names) and '"parameters": {"P": ' in done.stdout


def test_a_terminal_gets_a_progress_bar(device_env, tmp_path):
    ours, theirs = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "autotune",
        "tune",
        "rgba_split",
        "--set=images=1",
        "--set=height=2",
        "--budget=0.1",
    ]
    process = subprocess.Popen(
        command, stdout=theirs, stderr=theirs, env={**device_env, "TERM": "xterm"}
    )
    os.close(theirs)
    screen = b""
    with pytest.raises(OSError):  # how a closed terminal ends
        while chunk := os.read(ours, 65536):
            screen += chunk
        raise OSError
    assert process.wait() == 0 and b"preparing" in screen and b"<- fastest split" in screen


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["nothing"], "one of: blur, histogram"),
        (["blur", "--device=abacus"], "No device matches 'abacus'.*\n  0: "),
        (["blur", "--set=colour=1"], "no setting colour.*global_size, pad"),
        (["rgba_split", "--set=images=100000000"], "the host has"),
        ([*KERNEL, *ARGS, "--kernel=thrice"], "no kernel thrice. Name one of: twice"),
        ([*KERNEL, *ARGS, "-Din=+"], "(?s)kernel.cl does not build.*error"),
        ([*KERNEL, ARGS[0]], "takes 2 arguments"),
        ([*KERNEL, ARGS[0], "--arg=int[48]"], "pass an array of float32"),
        ([*KERNEL, ARGS[0], "--arg=float(48)"], r"Write TYPE\[COUNT\]"),
        ([*KERNEL, ARGS[0], "--arg=float[9999999999999]"], "one buffer on .* can have"),
        ([*KERNEL, ARGS[0], "--arg=absent.npy"], "Cannot read absent.npy"),
        ([*KERNEL, *ARGS, "--reference=5"], r"\(5\) cannot run: 5 does not divide"),
        ([*KERNEL, *ARGS, "--budget=0"], "budget must be"),
        (["kernel.cl", "--global=0x4", *ARGS], "global size must be"),
        (["kernel.cl", *ARGS], "--global SIZE"),
    ],
)
def test_bad_input_gets_one_message(cli, source, words, message):
    source(DOUBLE)
    done = cli("tune", *words, status=1)
    assert re.search(message, done.stderr) and done.stderr.count("Error") == 1
    assert "Traceback" not in done.stderr and not done.stdout


def test_with_no_driver_the_message_names_a_package(cli, tmp_path):
    (tmp_path / "vendors").mkdir()
    env = {"OCL_ICD_VENDORS": str(tmp_path / "vendors"), "OCL_ICD_FILENAMES": ""}
    assert re.search(
        "No OpenCL device.*(pocl-opencl-icd|libintelocl)",
        cli("tune", "blur", env=env, status=1).stderr,
    )


def test_argument_flags(tmp_path):
    np.save(file := tmp_path / "My Data.npy", np.arange(3))
    specs = [
        "FLOAT4 [ 2*X ] = 1.5f",
        "unsigned int[y]",
        "-3",
        "0x10",
        "1e-3",
        "1,2",
        "N",
        "null",
        "local int[4]",
        str(file),
    ]
    vectors, random, *plain, local, loaded = parse_args(specs, (3, 5), 0, None)
    assert list(vectors.view("f4")) == [1.5] * 24 and (random.dtype, len(random)) == (np.uint32, 5)
    assert (plain, local.size, list(loaded)) == ([-3, 16, 0.001, [1, 2], 15, None], 16, [0, 1, 2])
    assert (
        list(random)
        == list(parse_args(specs, (3, 5), 0, None)[1])
        != list(parse_args(specs, (3, 5), 1, None)[1])
    )
