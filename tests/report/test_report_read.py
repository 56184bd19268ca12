import csv
import gzip
import io
import re

import pandas as pd
import pytest

from autotune.errors import ReportError
from autotune.report import files
from autotune.report.read import read_reports
from autotune.report.table import COLUMNS, REQUIRED
from tests.report.test_report_rows import saved

OUTCOMES = {"default": 1234.5, "64": 12.25, "1024": [2345.678], "3": "wrong"}


@pytest.fixture
def clean(tmp_path):
    return saved(tmp_path / "clean.csv", "GPU, rev; 2", OUTCOMES, bytes=1536128)


def read(path):
    return read_reports([path]).drop(columns="report")


def resaved(clean, change=list, before="", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(change(list(csv.reader(clean.read_text().splitlines()))))
    path = clean.with_name("resaved.csv")
    path.write_bytes((before + text.getvalue()).encode())
    return path


def edit(**changes):
    def change(table):
        edits = [changes.get(column, str) for column in table[0]]
        return [table[0], *([f(c) for f, c in zip(edits, row, strict=True)] for row in table[1:])]

    return change


def commas(cell):
    return cell.replace(".", ",")


def grouped(cell):
    return re.sub(r"^\d+(?=(\.\d+)?$)", lambda whole: f"{int(whole[0]):,}", cell)


def german(cell):
    return grouped(cell).translate(str.maketrans(".,", ",."))


NUMBERS = ("median_us", "samples_us", "local_size", "global_size", "bytes")
SPREADSHEETS = {
    "semicolons": {"delimiter": ";"},
    "tabs": {"delimiter": "\t"},
    "all quoted": {"quoting": csv.QUOTE_ALL},
    "bom": {"before": "\ufeff"},
    "old mac lines": {"lineterminator": "\r"},
    "title": {"before": 'Timings by device, "final\n;;;\n\n', "delimiter": ";"},
    "decimal commas": {"change": edit(median_us=commas, samples_us=commas), "delimiter": ";"},
    "commas in medians only": {"change": edit(median_us=commas)},
    "thousands": {"change": edit(**dict.fromkeys(NUMBERS, grouped))},
    "german thousands": {"change": edit(**dict.fromkeys(NUMBERS, german)), "delimiter": ";"},
    "whole numbers with decimals": {"change": edit(kernel_limit=lambda cell: cell + ".00")},
    "reordered": {"change": lambda table: [row[::-1] for row in table]},
    "extra columns": {"change": lambda table: [["", "note", *row, ""] for row in table]},
    "header case": {"change": lambda t: [[c.title().replace("_", " ") for c in t[0]], *t[1:]]},
    "value case": {"change": edit(status=str.upper, local_size=str.title)},
    "empty rows": {"change": lambda t: [t[0], [], *t[1:3], [""] * len(t[0]), *t[3:], []]},
    "joined with cat": {"change": lambda t: [*t[:3], t[0], *t[3:]]},
}


@pytest.mark.parametrize("name", SPREADSHEETS)
def test_a_spreadsheet_changes_nothing(clean, name):
    pd.testing.assert_frame_equal(read(resaved(clean, **SPREADSHEETS[name])), read(clean))


def test_the_required_columns_are_enough(clean):
    frame = read_reports([resaved(clean, lambda table: [row[: len(REQUIRED)] for row in table])])
    assert list(frame.columns) == [*COLUMNS, "report"]
    assert frame["median_us"].tolist()[:3] == [1234.5, 12.25, 2345.678]
    assert set(frame["source"]) == {""}


def with_times(tmp_path, *times):
    """A report with one row for each (median, samples) pair of texts."""
    outcomes = {
        str(size): {"status": "ok", "median_us": median, "samples_us": samples}
        for size, (median, samples) in enumerate(times, 1)
    }
    return saved(tmp_path / "r.csv", "A", outcomes)


@pytest.mark.parametrize(
    ("medians", "medians_us"),
    [
        (["1.234"], [1.234]),
        (["1,234.5"], [1234.5]),
        (["1.234,5"], [1234.5]),
        (["1'234.5", "1\N{NO-BREAK SPACE}234.5"], [1234.5, 1234.5]),
        (["1,234", "12.5"], [1234, 12.5]),
        (["1,234", "12,5"], [1.234, 12.5]),
        (["1.234", "12,5"], [1234, 12.5]),
        (["1,234", "0,125"], [1.234, 0.125]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1,23E+03"], [1230]),
    ],
)
def test_one_median_settles_the_decimal_mark_of_all(tmp_path, medians, medians_us):
    frame = read(with_times(tmp_path, *((median, median) for median in medians)))
    assert frame["median_us"].tolist() == medians_us
    assert [float(sample) for sample in frame["samples_us"]] == medians_us


@pytest.mark.parametrize("samples", ["1.2 1.234 1.3", "1,2 1,234 1,3"])
def test_samples_confirm_a_decimal_comma(tmp_path, samples):
    frame = read(with_times(tmp_path, ("1,234", samples), ("2,345", "")))
    assert frame["median_us"].tolist() == [1.234, 2.345]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([("1,234", "1200 1234 1300")], "line 2: median_us is '1,234', far.*Save with"),
        (
            [("987", "980 990"), ("1,234", "1,234")],
            "line 3: median_us is '1,234', where.*Save with",
        ),
        ([("12,5", ""), ("12.5", "")], "line 3: median_us is '12.5'.*like the others"),
    ],
)
def test_a_decimal_mark_is_never_guessed(tmp_path, times, message):
    with pytest.raises(ReportError, match=message):
        read(with_times(tmp_path, *times))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"median_us": "1,234", "samples_us": ""}, "line 2: median_us.*decimals or thousands"),
        ({"median_us": "1.234"}, "far from the row's samples"),
        ({"median_us": "01. Mai"}, "'01. Mai', but an ok or pruned row needs a time"),
        ({"median_us": "0"}, "above 0"),
        ({"samples_us": "1 two"}, "line 2: samples_us"),
        ({"global_size": "1.54E+07"}, "global_size.*all its digits"),
        ({"global_size": "256,000"}, "decimals or thousands"),
        ({"local_size": "0x4"}, "local_size"),
        ({"source": "1.23457E+11"}, "spreadsheet rounded"),
        ({"status": "fine"}, "one of ok, pruned"),
        ({"device": ""}, "every row needs one"),
    ],
)
def test_a_bad_cell_is_named(clean, cells, message):
    change = edit(**{column: lambda _, cell=cell: cell for column, cell in cells.items()})
    with pytest.raises(ReportError, match=f"resaved.csv.*{message}"):
        read(resaved(clean, lambda table: change(table[:2])))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: [row[1:] for row in t], "lacks the column device"),
        (lambda t: [[*row, row[0]] for row in t], "device twice"),
        (lambda t: t[:1], "no rows"),
        (lambda t: t[1:], "is not a report"),
        (lambda t: [*t, t[1][:11]], "line 6: the header has"),
        (lambda t: [*t, [*t[1], "5"]], "line 6: the header has"),
    ],
)
def test_a_bad_table_is_named(clean, change, message):
    with pytest.raises(ReportError, match=f"resaved.csv.*{message}"):
        read(resaved(clean, change))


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


def test_folders_give_each_report_once(tmp_path, clean):
    (tmp_path / "README.md").write_text("Notes")
    (tmp_path / ".hidden.csv").write_text("x")
    (tmp_path / "old").mkdir()
    (tmp_path / "old" / "r.csv.gz").write_bytes(gzip.compress(clean.read_bytes()))
    assert len(read_reports([tmp_path, clean])) == 2 * len(OUTCOMES)


def test_nothing_to_read(tmp_path):
    for paths, message in ([], "No report"), ([tmp_path], "holds no"), (["no.csv"], "no.csv"):
        with pytest.raises(ReportError, match=message):
            read_reports(paths)
