import gzip

import pytest

from autotune.errors import ReportError
from autotune.report import files
from autotune.report.read import read_reports
from autotune.report.table import REQUIRED
from tests.report.support import (
    OUTCOMES,
    clean_report,
    read,
)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("r.csv", b"", "not a report"),
        ("r.csv", "device".encode("utf-16"), "not UTF-8"),
        ("r.csv", ",".join(REQUIRED).encode() + b'\n"open', "quotes"),
        ("r.csv.gz", gzip.compress(b"x" * 99)[:-9], "Cannot read"),
        ("r.csv.gz", gzip.compress(b" " * 2**21), "more than 1 MiB"),
        ("r.json", b'{"a": 1}', "neither"),
        ("r.json", b'{"a":' + b"[" * 10**5, "not valid JSON"),
        ("r.json", b'{"results": [{}]}', "'configuration' is missing"),
        ("r.json", b'{"cache": 3}', "cannot be read as"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named(tmp_path, monkeypatch, name, data, message):
    monkeypatch.setattr(files, "MAX_BYTES", 2**20)
    (tmp_path / name).write_bytes(data)
    with pytest.raises(ReportError, match=message) as error:
        read(tmp_path / name)
    assert name in str(error.value)


def test_folders_give_each_report_once(tmp_path):
    clean = clean_report(tmp_path)
    (tmp_path / "README.md").write_text("Notes")
    (tmp_path / ".hidden.csv").write_text("x")
    (tmp_path / "old").mkdir()
    (tmp_path / "old" / "r.csv.gz").write_bytes(gzip.compress(clean.read_bytes()))
    assert len(read_reports([tmp_path, clean])) == 2 * len(OUTCOMES)


def test_nothing_to_read(tmp_path):
    for paths, message in ([], "No report"), ([tmp_path], "holds no"), (["no.csv"], "no.csv"):
        with pytest.raises(ReportError, match=message):
            read_reports(paths)
