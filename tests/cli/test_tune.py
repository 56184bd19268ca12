import json
import os
import re
import subprocess
import sys

import pandas as pd
import pytest

from tests.support import DOUBLE, TREE, posix_only

KERNEL = ["kernel.cl", "--global=48"]


ARGS = ["--arg=float[N]", "--arg=float[48]=0"]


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


@posix_only
def test_a_terminal_gets_a_progress_bar(device_env, tmp_path):
    ours, theirs = os.openpty()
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
    assert re.search(message, done.stderr) and done.stderr.count("Error:") == 1
    assert "Traceback" not in done.stderr and not done.stdout


@posix_only
def test_with_no_driver_the_message_names_a_package(cli, tmp_path):
    (tmp_path / "vendors").mkdir()
    env = {"OCL_ICD_VENDORS": str(tmp_path / "vendors"), "OCL_ICD_FILENAMES": "none"}
    assert re.search(
        "No OpenCL device.*(pocl-opencl-icd|libintelocl)",
        cli("tune", "blur", env=env, status=1).stderr,
    )
