import pytest

from autotune.errors import ReportError
from tests.report.support import (
    clean_report,
    edit,
    read,
    resaved,
)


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
def test_a_bad_cell_is_named(tmp_path, cells, message):
    clean = clean_report(tmp_path)
    change = edit(**{column: lambda _, cell=cell: cell for column, cell in cells.items()})
    with pytest.raises(ReportError, match=f"resaved.csv.*{message}"):
        read(resaved(clean, lambda table: change(table[:2])))
