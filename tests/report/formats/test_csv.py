import csv
import re
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autotune.errors import ReportError
from autotune.report.read import read_reports
from autotune.report.table import COLUMNS, REQUIRED
from tests.report.support import (
    clean_report,
    edit,
    quick,
    read,
    resaved,
    saved,
)


@pytest.fixture
def clean(tmp_path):
    return clean_report(tmp_path)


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


names = st.text(st.sampled_from("ab=+-@'\",;\n <é"), min_size=1).map(str.strip).filter(bool)


@quick
@given(names, names, st.floats(0.01, 1e9))
def test_a_written_report_reads_back(device, kernel, time):
    with tempfile.TemporaryDirectory() as folder:
        path = saved(Path(folder) / "r.csv", device, {"8 A=-1": [time]}, kernel=kernel)
        (row,) = read_reports([path]).itertuples()
    assert (row.device, row.kernel, row.parameters) == (device, kernel, "A=-1")
    assert (row.median_us, float(row.samples_us)) == (time, time)
