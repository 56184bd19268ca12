import pytest

from autotune.errors import ReportError
from autotune.report.write import write_reports
from tests.report.support import (
    clean_report,
    read,
    rows,
)

RESULTS = [rows("A", {"default": 30, "8": 10}), rows("B", {"8": 20, "3": "wrong"})]

WRITE_WITHOUT_A_PAGE = f"""
import sys
from pathlib import Path
from autotune.report.compare.leaders import read_leaders
from autotune.report.write import write_reports

read_leaders([])("blur", (1024,))
write_reports({RESULTS!r}, csv=Path("r.csv"), t4=Path("r.json"))
print(sorted(set(sys.modules) & set(["pandas", "jinja2"])))
"""


def test_each_output_holds_all_results(tmp_path):
    csv, html, t4 = (tmp_path / "out" / name for name in ("r.csv", "r.html", "r.json"))
    write_reports(RESULTS, csv=csv, html=html, t4=t4)
    assert read(csv)["device"].tolist() == read(t4)["device"].tolist() == ["A", "A", "B", "B"]
    assert "1 problem on A, B" in html.read_text(encoding="utf-8")


def test_two_results_of_one_problem_are_two_runs_on_the_page(tmp_path):
    write_reports([rows("A", {"8": 10}), rows("A", {"8": 20})], html=tmp_path / "r.html")
    assert "Before and after" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_a_page_never_replaces_a_report(tmp_path):
    with pytest.raises(ReportError, match="would be overwritten"):
        write_reports(RESULTS, html=clean_report(tmp_path))


def test_csv_and_t4_load_neither_pandas_nor_jinja2(python, tmp_path):
    assert python("-c", WRITE_WITHOUT_A_PAGE).stdout.strip() == "[]"
    assert len(read(tmp_path / "r.csv")) == len(read(tmp_path / "r.json")) == 4
