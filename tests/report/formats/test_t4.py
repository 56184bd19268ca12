import json

import pandas as pd
import pytest

from autotune.errors import ReportError
from autotune.report.compare.comparison import compare
from autotune.report.formats.csv import write_csv
from autotune.report.formats.t4 import write_t4
from autotune.report.read import read_reports
from tests.report.support import (
    SWEEP,
    SWEEP_KEYS,
    kernel_tuner_cache,
    rows,
    timed,
    written,
)

OURS = rows(
    "=GPU",
    {
        "default T=1": 30,
        "8x4 T=1": timed(10, role="winner"),
        "8x4 T=fast": timed(50, status="pruned"),
    }
    | {f"{side}x1 T=1": s for side, s in enumerate(["wrong", "refused", "crashed", "timeout"], 1)},
)


def t4(unit="miliseconds", keys=SWEEP_KEYS):
    results = [
        {
            "configuration": {key: entry[key] for key in keys},
            "times": {"runtimes": entry.get("times", [])},
            "measurements": [{"name": "time", "value": entry.get("time"), "unit": ""}],
            "invalidity": "correct",
            "correctness": correctness,
        }
        for entry, correctness in zip(SWEEP, (1, 1, 0), strict=False)
    ]
    return json.dumps({"metadata": {"timeunit": unit}, "results": results})


def test_t4_units_and_correctness(tmp_path):
    frame = read_reports([written(tmp_path / "t.json.gz", t4("seconds"))])
    assert frame["median_us"].tolist()[:2] == [200_000, 100_000]
    assert frame["status"].tolist() == ["ok", "ok", "wrong"]


def test_t4_is_not_guessed_at(tmp_path):
    with pytest.raises(ReportError, match="timeunit 'cycles'"):
        read_reports([written(tmp_path / "t.json", t4("cycles"))])


def test_t4_joins_the_only_kernel_with_its_parameters(tmp_path):
    paths = [written(tmp_path / "c.json", kernel_tuner_cache()), written(tmp_path / "t.json", t4())]
    result = compare(paths)
    assert result.winners["problem"].tolist() == ["conv 4096"] * 2
    assert "names no kernel" in result.notes["note"][0]
    rival = written(tmp_path / "d.json", kernel_tuner_cache(size=8192))
    assert compare(paths, rival).winners["problem"].nunique() == 3


@pytest.mark.parametrize("name", ["t.json", "t.json.gz"])
def test_our_t4_reads_back_as_the_csv_does(tmp_path, name):
    write_t4(OURS, tmp_path / name)
    write_csv(OURS, tmp_path / "r.csv")
    frames = [read_reports([tmp_path / n]).drop(columns="report") for n in (name, "r.csv")]
    pd.testing.assert_frame_equal(*frames)


def test_our_t4_follows_the_schema(tmp_path):
    file_utils = pytest.importorskip("kernel_tuner.file_utils")
    jsonschema = pytest.importorskip("jsonschema")
    write_t4(OURS, tmp_path / "t.json")
    document = json.loads((tmp_path / "t.json").read_text())
    jsonschema.validate(document, file_utils.output_file_schema("results")[1])
    first = document["results"][0]
    assert first["configuration"] == {"block_size_x": 8, "block_size_y": 4, "T": 1}
    assert first["measurements"] == [{"name": "time", "value": 0.01, "unit": "ms"}]


def ktt(device, side="WORK_GROUP_SIZE_X", fastest=32):
    results = [
        {
            "configuration": {side: size, "UNROLL": unroll},
            "times": {"runtimes": [10 if (size, unroll) == (fastest, 2) else 30]},
            "invalidity": "correct",
            "correctness": 1,
        }
        for size in (32, 64)
        for unroll in (1, 2)
    ]
    metadata = {"autotuner": "KTT", "device": device, "timeunit": "microseconds"}
    return json.dumps({"metadata": metadata, "results": results})


@pytest.mark.parametrize(
    ("side", "names", "winners"),
    [
        ("WORK_GROUP_SIZE_X", [], [["32", "UNROLL=2"], ["64", "UNROLL=2"]]),
        ("MDIMC", ["mdimc"], [["32", "UNROLL=2"], ["64", "UNROLL=2"]]),
        ("MDIMC", [], [["unknown", "MDIMC=32 UNROLL=2"], ["unknown", "MDIMC=64 UNROLL=2"]]),
    ],
)
def test_the_local_size_is_found_named_or_done_without(tmp_path, side, names, winners):
    paths = [written(tmp_path / f"{n}.json", ktt(f"Card {n}", side, n)) for n in (32, 64)]
    result = compare(paths, size_names=names)
    assert result.winners["device"].tolist() == ["Card 32", "Card 64"]
    assert result.winners[["local_size", "parameters"]].to_numpy().tolist() == winners
    assert sorted(result.matrix["slowdown"]) == [1, 1, 3, 3]


def test_the_command_takes_size_names_and_draws_a_page_without_them(cli, tmp_path):
    paths = [written(tmp_path / f"{n}.json", ktt(f"Card {n}", "MDIMC", n)) for n in (32, 64)]
    assert "MDIMC=64 UNROLL=2" in cli("compare", *paths, "--html", "page.html").stdout
    assert "MDIMC" not in cli("compare", *paths, "--size-names", "MDIMC").stdout
    assert "MDIMX" in cli("compare", *paths, "--size-names", "MDIMC,MDIMX", status=1).stderr
