"""The program's arguments, files, environment, exit status and signals are as without us."""

import os
import signal
import subprocess
import sys
import textwrap

import pytest

RUN = [sys.executable, "-m", "autotune", "run"]


@pytest.mark.parametrize(
    ("ending", "status"),
    [("sys.exit(7)", 7), ("1 / 0", 1), ("os.abort()", -6), ("os.kill(os.getpid(), 9)", -9)],
)
def test_arguments_output_and_exit_status_are_the_programs(python, cli, tmp_path, ending, status):
    text = f"import os, sys\nprint(__name__, sys.argv[1:], input(), flush=True)\n{ending}"
    (tmp_path / "app.py").write_text(text)
    plain = python("app.py", "--tune", "-h", "--", status=status, input="in")
    for how in (["app.py"], ["--tune", "app.py"], ["-m", "app"], ["--", sys.executable, "app.py"]):
        done = cli("run", *how, "--tune", "-h", "--", status=status, input="in")
        assert done.stdout == plain.stdout and plain.stderr[-20:] in done.stderr


@pytest.mark.parametrize("before", ['trap "" CHLD', "exec 2>/dev/full"])
@pytest.mark.parametrize("options", [[], ["--tune"]])
def test_the_exit_status_comes_through_odd_surroundings(before, options):
    command = ["bash", "-c", f'{before}; exec "$@"', "-", *RUN, *options, "sh", "-c", "exit 7"]
    assert subprocess.run(command).returncode == 7


def test_a_script_needs_no_suffix_and_an_executable_no_folder(cli, tmp_path):
    (tmp_path / "plain").write_text("print('python')")
    (tmp_path / "echo").write_text("some notes")
    (tmp_path / "tool").write_text("#!/bin/sh\necho shell")
    (tmp_path / "tool").chmod(0o700)
    assert [cli("run", name).stdout for name in ("plain", "tool", "echo")] == [
        "python\n",
        "shell\n",
        "\n",
    ]
    (tmp_path / "tool").chmod(0o600)
    assert "chmod +x" in cli("run", "tool", status=1).stderr
    assert "no program or file 'absent'" in cli("run", "absent", status=1).stderr


def test_files_signals_and_environment_are_inherited_as_they_were(tmp_path):
    (tmp_path / "extra").write_text("third file\n")
    report = "cat <&5; grep -E 'Sig(Ign|Blk)' /proc/self/status | cut -c1-8,17-; ls /proc/self/fd; env | sort"
    report += (
        " | grep -Ev '^(_|AUTOTUNE_LAYER|OPENCL_LAYERS|OPENCV_OPENCL_CACHE_DIR|OCL_ICD_FILENAMES)='"
    )

    def seen(*prefix):
        outer = [
            "sh",
            "-c",
            'trap "" HUP; exec 5<extra; exec "$@"',
            "-",
            *prefix,
            "sh",
            "-c",
            report,
        ]
        env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "LANG": "C"}
        env.pop("PYOPENCL_HOME")
        lines = subprocess.check_output(outer, cwd=tmp_path, env=env, text=True).splitlines()
        # The C library ignores two signals of its own in a process that it spawns.
        return [int(s[8:], 16) & 0x7FFFFFFF if s.startswith("Sig") else s for s in lines]

    assert seen(*RUN) == seen()


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_program_gets_each_signal_once(tmp_path, send, number):
    (tmp_path / "app.py").write_text(
        textwrap.dedent(f"""
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [{number}])
        print(flush=True)
        for turn in range(2):
            signal.sigwait([{number}])
            print(signal.sigtimedwait([{number}], 0.3), flush=True)""")
    )
    command = [*RUN, tmp_path / "app.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as run:
        run.stdout.readline()
        for _ in range(2):
            send(run.pid, number)
            assert run.stdout.readline() == b"None\n"
    assert run.returncode == 0


def test_a_program_that_the_layer_cannot_reach_is_pointed_out(app, python):
    app("print(len(cl.get_platforms()))")
    command = ["env", "-u", "OPENCL_LAYERS", sys.executable, "app.py"]
    done = python("-m", "autotune", "run", *command, env={"OCL_ICD_VENDORS": "/etc/OpenCL/vendors"})
    assert "did not attach" in done.stderr
    assert "attach" not in python("-m", "autotune", "run", "app.py").stderr
