"""The commands of docs/problems.md for examples/classics.cl, and the C header that follows."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import autotune

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs" / "problems.md").read_text().replace("\\\n", "")
COMMANDS = [shlex.split(line)[1:] for line in re.findall("^autotune tune examples/classics.*", MANUAL, re.M)]  # fmt: skip

HOST = r"""
#include <stdio.h>
#include <stdlib.h>
#include "sizes.h"
int main(int count, char **words) {
    size_t global[3], local[3];
    autotune_launch launch;
    for (int axis = 0; axis < count - 3; axis++) global[axis] = strtoull(words[3 + axis], 0, 10);
    int found = autotune_best_launch(words[1], words[2], count - 3, global, &launch);
    printf("%d %d", found, autotune_local_size(words[1], words[2], count - 3, global, local));
    for (int axis = 0; found == 1 && axis < count - 3; axis++)
        printf(" %zu/%zu", launch.global_size[axis], launch.local_size[axis]);
    printf(" %s", launch.options);
}
"""


@pytest.mark.parametrize("number", range(4))
@pytest.mark.needs("large groups")
def test_each_tunes_in_one_command_and_c_gets_its_launch(cli, tmp_path, device, number):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    result = json.loads(cli(*COMMANDS[number], "--json", "--budget=0.3").stdout)
    assert not [t for t in result["rejected"] if t["status"] != "refused" and t["local_size"]]
    if not shutil.which("cc"):
        pytest.skip("no C compiler")
    cli("cache", "header", "sizes.h")
    (tmp_path / "host.c").write_text(HOST)
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["cc", *strict, "host.c", "-o", "host"], cwd=tmp_path, check=True)
    source = autotune.Source(tmp_path / "examples/classics.cl", result["kernel"])

    def in_c(whole):
        words = [tmp_path / "host", device.name, result["kernel"], *map(str, whole)]
        return subprocess.check_output(words, text=True).split()

    launch = autotune.best_launch(source, result["global_size"], device)
    found, plain, *rest = in_c(result["global_size"])
    sides = zip(launch.global_size, launch.local_size or (), strict=False)
    assert rest == [*(f"{whole}/{side}" for whole, side in sides), *launch.options]
    assert plain == (found if result["kernel"] == "emboss" else "-1")
    elsewhere = in_c([2 * side for side in result["global_size"]])
    if launch.macros:
        assert (
            elsewhere[0] == "1"
            and elsewhere[2].partition("/")[2] == elsewhere[-1].partition("=")[2]
        )
    else:
        assert elsewhere[0] == ("0" if result["kernel"] == "emboss" else "-1")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--grid", "GROUPS*L"], "GROUPS is no name here.*X, N, LX, L[.]"),
        (["--grid", "L,1"], "1 whole number"),
        (["--where", "B > 1"], "the names X, N, LX, L, GROUPS"),
        (["--where", "L >= 2, L <= 4"], "no condition"),
        (["--define", "B"], "BLOCK=L"),
        (["--observe", "mean:1"], "sum, min, max, sorted"),
        (["--observe", "sum:3"], r"buffers: \[0, 1\]"),
    ],
)
def test_mistakes(cli, flags, message):
    args = [
        word for spec in ("int[N]", "int[GROUPS]=0", "local int", "N") for word in ("--arg", spec)
    ]
    command = [
        "tune",
        ROOT / "examples/classics.cl",
        "--kernel=total",
        "--global=64",
        *args,
        *flags,
    ]
    assert re.search(message, cli(*command, status=1).stderr)
