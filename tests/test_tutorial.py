"""The commands and edits of docs/tutorial.md, in its order."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import autotune

ROOT = Path(__file__).parents[1]
TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```$", TUTORIAL, re.M | re.S)
LAUNCHES = {
    ("to_grey", (1280, 720)),
    ("smooth_and_turn", (1280, 720)),
    ("smooth_and_turn", (720, 1280)),
    ("posterise", (1280, 720)),
}
# Stands for the activated environment.
PRELUDE = 'python() { "$PYTHON" "$@"; }; autotune() { python -m autotune "$@"; }'

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="`autotune run` needs Linux"),
    pytest.mark.needs("a timer"),
]


def edit(path, diff):
    lines = diff.splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] != mark) for mark in "+-")
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))


def follow(folder, env):
    """Yields each command, the output that the page shows, and the output that it has here."""
    exports = []
    for language, text in BLOCKS:
        if language == "diff":
            edit(folder / "app.py", text)
            continue
        assert language == "console"
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.M):
            script = ["bash", "-ec", "\n".join([PRELUDE, *exports, command])]
            done = subprocess.run(
                script, capture_output=True, text=True, env=env, cwd=folder, timeout=120
            )
            assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
            if command.startswith("export "):
                exports.append(command)
            yield command, shown, done.stdout + done.stderr


def outline(output):
    """Its lines without what depends on the device: the table's rows, and all figures."""
    kernels = tuple(kernel for kernel, _ in LAUNCHES)
    lines = [line for line in output.splitlines() if not line.startswith(kernels)]
    return {" ".join(re.sub(r"\d[\d.,]*( [µm]?s\b)?", "N", line).split()) for line in lines}


def test_it_leads_to_a_shipped_cache(tmp_path, device, device_env):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    checksums = []
    for command, shown, output in follow(tmp_path, {**device_env, "PYTHON": sys.executable}):
        assert outline(shown) <= outline(output), f"{command}\n{output}"
        assert "Error" not in output
        checksums += re.findall("checksum .*", output)
    assert checksums == re.findall("^checksum .*", TUTORIAL, re.M)

    (shipped,) = (tmp_path / "sizes").glob("*.json")
    entries = json.loads(shipped.read_text())["entries"]
    tuned = {(entry["kernel"], tuple(entry["global_size"])) for entry in entries}
    # A launch with under 1% of the time is left out.
    assert {launch for launch in LAUNCHES if launch[0] == "smooth_and_turn"} <= tuned <= LAUNCHES
    assert not list((tmp_path / "empty").glob("*.json"))

    text = (tmp_path / "app.py").read_text().split('SOURCE = """')[1].split('"""')[0]
    for kernel, global_size in tuned:
        source = autotune.Source.from_text(text, kernel)
        launch = autotune.best_launch(source, global_size, device, cache=tmp_path / "sizes")
        assert launch.origin == "measured"
        assert f'"{kernel}"' in (tmp_path / "sizes.h").read_text()
