import pytest

from autotune.candidate import Candidate
from autotune.errors import ReportError
from autotune.report.compare.leaders import read_leaders
from tests.report.support import (
    saved,
    timed,
)


def test_each_device_gives_its_leaders_winners_first(tmp_path):
    first = {"1": [1.0], "2": 8, "4": timed(5, role="tied"), "8 T=2": timed(4, role="winner")}
    saved(tmp_path / "a.csv", "A", first)
    second = {"default": timed(1, role="winner"), "3": "wrong", "4": 9}
    saved(tmp_path / "b.csv", "B", second, driver_choice="64")
    leaders = read_leaders([tmp_path])
    expected = [((64,), {}), ((8,), {"T": "2"}), ((4,), {}), ((1,), {})]
    assert leaders("blur", (1024,)) == [Candidate(*pair) for pair in expected]
    assert leaders("blur", (512,)) == []


def test_no_reports_give_no_leaders():
    assert read_leaders([])("blur", (1024,)) == []


def test_a_bad_report_fails_before_any_problem_is_asked_about(tmp_path):
    with pytest.raises(ReportError, match="Cannot read"):
        read_leaders([tmp_path / "missing.csv"])
