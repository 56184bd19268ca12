import pytest

from tests.support import DOUBLE

TUNE = ["tune", "kernel.cl", "--global=61", "--arg=float[N]", "--arg=float[N]=0"]
WRITERS = {
    "r.csv": [*TUNE, "--csv"],
    "r.html": [*TUNE, "--html"],
    "r.json": [*TUNE, "--t4"],
    "c.csv": ["compare", "r.csv", "--csv"],
    "sizes.h": ["cache", "header"],
}


@pytest.fixture
def tuned(cli, source):
    source(DOUBLE)
    cli(*TUNE, "--csv=r.csv", "--html=r.html", "--t4=r.json")


def test_each_output_replaces_its_own_kind_and_no_other(cli, tuned, tmp_path):
    for name, command in WRITERS.items():
        cli(*command, name)
    cli(*WRITERS["c.csv"], "c.csv", "--html=r.html")
    cli(*WRITERS["sizes.h"], "sizes.h")
    names = [*WRITERS]
    for command, victim in zip(WRITERS.values(), [*names[1:], "kernel.cl"], strict=True):
        before = (tmp_path / victim).read_bytes()
        done = cli(*command, victim, status=1)
        assert "would be overwritten" in " ".join(done.stderr.split()) and not done.stdout
        assert (tmp_path / victim).read_bytes() == before


def test_a_header_for_a_kernel_that_was_never_tuned_is_refused(cli, tuned, tmp_path):
    assert "typo" in cli("cache", "header", "sizes.h", "--only=typo", status=1).stderr
    assert not (tmp_path / "sizes.h").exists()
