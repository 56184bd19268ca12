import csv
import json

import pytest
import typer
from typer.testing import CliRunner

from autotune.cli.compare import compare
from autotune.errors import ReportError
from tests.report.support import saved

app = typer.Typer()
app.command()(compare)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def reports(tmp_path):
    return [
        saved(tmp_path / "a.csv", "=[red]A\x1b[2J", {"default": 20, "8": 12, "256": 10}),
        saved(tmp_path / "b.csv", "B", {"8": 10, "16": 9}, kernel_limit=64),
    ]


def test_tables(reports):
    text = run(*reports).stdout
    assert "[red]A" in text and "\x1b[2J" not in text
    assert "illegal" in text and "not measured" in text
    assert "Ship 8: at worst 1.20×" in text


def test_json_has_null_for_what_is_unknown(reports):
    result = json.loads(run(*reports, "--json").stdout)
    assert [winner["speedup"] for winner in result["winners"]] == [2, None]


def test_csv_keeps_names_as_text_and_may_lie_among_the_reports(reports, tmp_path):
    for _ in range(2):
        assert run(tmp_path, "--csv", tmp_path / "summary.csv").exit_code == 0
    records = list(csv.DictReader((tmp_path / "summary.csv").read_text().splitlines()))
    assert [r["record"] for r in records] == ["winners"] * 2 + ["matrix"] * 4 + ["portable"]
    assert records[0]["device"].startswith("'=")


@pytest.mark.parametrize("flag", ["--csv", "--html"])
def test_a_report_is_never_overwritten(reports, flag):
    before = reports[0].read_bytes()
    for inputs in (reports, reports[1:]):
        with pytest.raises(ReportError, match="would be overwritten"):
            run(flag, reports[0], *inputs)
    assert reports[0].read_bytes() == before


def test_the_gate(tmp_path, reports):
    fast, slow = (saved(tmp_path / f"{time}.csv", "A", {"8": time}) for time in (100, 110))
    assert run(fast, slow).exit_code == 0
    assert run(fast, slow, "--fail-if-slower").exit_code == 3
    assert run(slow, fast, "--fail-if-slower").exit_code == 0
    assert run(fast, slow, "--fail-if-slower", "--tolerance", 15).exit_code == 0
    with pytest.raises(ReportError, match="no two reports"):
        run(*reports, "--fail-if-slower")


@pytest.mark.parametrize("name", ["all.csv", "all.csv.gz"])
def test_a_comparison_among_the_reports_is_passed_over(reports, name):
    folder = reports[0].parent
    assert run(folder, "--csv", folder / name).exit_code == 0
    assert run(folder).exit_code == 0
