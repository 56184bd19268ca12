import collections
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pytest

from tests.support import DOUBLE, doubling

PASSWORD = "s3cret-word"


TUNE = ["tune", "kernel.cl", "--global=55440", "--arg=float[N]", "--arg=float[N]=0"]


@pytest.fixture(scope="module")
def url():
    pytest.importorskip("psycopg")
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=shutil.which("initdb"))
    if not initdb:
        pytest.skip("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        Path(folder, "password").write_text(PASSWORD)
        user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
        if user:
            shutil.chown(folder, user)

        def run(program, *words):
            command = [Path(initdb).with_name(program), "-D", "data", *words]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run(
            "initdb",
            "-U",
            "tuner",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--no-sync",
            "-E",
            "UTF8",
        )
        run("pg_ctl", "-w", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k '' -F", "start")
        yield f"postgresql://tuner:{PASSWORD}@127.0.0.1:{port}/postgres"
        run("pg_ctl", "-m", "immediate", "stop")


DOOMED = """
import os, signal
from autotune.cli import main
from autotune.search.shared import SharedJournal
claim = SharedJournal.claim
def claim_and_die(self, trial):
    if claim(self, trial):
        print(trial.params['x'], flush=True)
        import time; time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGKILL)
    return False
SharedJournal.claim = claim_and_die
main()
"""


def test_workers_split_a_search_and_take_up_a_dead_ones_trial(
    url, source, cli, python, device_env, tmp_path
):
    import optuna

    source(DOUBLE)
    command = [*TUNE, "--exhaustive", "--storage", url, "--json"]
    orphan = int(python("-c", DOOMED, *command, status=-9).stdout)
    workers = [
        subprocess.Popen(
            [sys.executable, "-m", "autotune", *command],
            cwd=tmp_path, env={**device_env, "AUTOTUNE_CACHE_DIR": str(tmp_path / f"host{number}")},
            stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
        )
        for number in range(3)
    ]  # fmt: skip
    outputs = [worker.communicate() for worker in workers]
    assert [errors for _, errors in outputs] == [""] * 3
    results = [json.loads(text) for text, _ in outputs]
    assert {result["tried"] for result in results} == {results[0]["legal"]}

    storage = url.replace("postgresql:", "postgresql+psycopg:")
    (name,) = optuna.get_all_study_names(storage)
    trials = optuna.load_study(study_name=name, storage=storage).trials
    measured = collections.Counter(t.params["x"] for t in trials if "measured" in t.user_attrs)
    assert set(measured.values()) == {1} and orphan in measured

    others = [
        d
        for d in json.loads(cli("devices", "--json").stdout)
        if "Intel" in d["platform"] and d["name"] != results[0]["device"]
    ]
    for other in others[:1]:
        cli(
            *TUNE,
            "--storage",
            url,
            "--device",
            other["index"],
            env={"AUTOTUNE_CACHE_DIR": str(tmp_path / "host9")},
        )
    collected = json.loads(
        cli("collect", "--csv=reports", "--json", env={"AUTOTUNE_STORAGE": url}).stdout
    )
    assert collected["entries"] == len(collected["reports"]) == 1 + len(others[:1])
    assert len(json.loads(cli("cache", "list", "--json").stdout)) == collected["entries"]
    assert len(pd.read_csv(tmp_path / collected["reports"][0])) == results[0]["legal"] + 1
    assert not any(
        PASSWORD.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()
    )


@pytest.mark.parametrize(
    "spoil",
    [
        lambda url: url.replace("tuner:", "stranger:"),
        lambda url: url.replace("/postgres", "/absent").replace(":/absent", ":/postgres"),
        lambda url: url.replace(PASSWORD, f"a@{PASSWORD}"),
        lambda url: url.replace("://", ":"),
        lambda url: url.replace("postgresql", "unknown"),
    ],
)
def test_a_storage_error_is_one_message_without_the_password(url, source, cli, spoil):
    source(DOUBLE)
    errors = cli(*TUNE, "--storage", spoil(url), status=1).stderr
    assert (
        errors.startswith("Error: The storage")
        and PASSWORD not in errors
        and errors.count("\n") == 1
    )


def test_a_launch_outside_the_study_is_not_repeated(source, tune, tmp_path):
    problem, url = doubling(source(DOUBLE), 4), f"sqlite:///{tmp_path}/studies.db"
    defaults = []
    for _ in range(2):
        tune(
            problem,
            storage=url,
            progress=lambda trial, _: defaults.extend([trial] * trial.candidate.is_default),
        )
    assert defaults[0] == defaults[1]
