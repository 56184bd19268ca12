import gzip
import json

import pandas as pd
import pytest

from autotune.errors import ReportError
from autotune.report.compare.comparison import compare
from autotune.report.formats.csv import write_csv
from autotune.report.formats.t4 import write_t4
from autotune.report.read import read_reports
from tests.report.test_report_rows import rows, timed

SWEEP = [
    {"block_size_x": 32, "tile": 1, "width": 5, "time": 0.3, "times": [0.5, 0.2, 0.2]},
    {"block_size_x": 32, "tile": 2, "width": 5, "time": 0.1},
    {"block_size_x": 64, "tile": 1, "width": 5, "time": "CompilationFailedConfig"},
    {"block_size_x": 64, "tile": 2, "width": 5, "__error__": "RuntimeFailedConfig"},
]
KEYS = ["block_size_x", "tile", "width"]
OURS = rows(
    "=GPU",
    {
        "default T=1": 30,
        "8x4 T=1": timed(10, role="winner"),
        "8x4 T=fast": timed(50, status="pruned"),
    }
    | {f"{side}x1 T=1": s for side, s in enumerate(["wrong", "refused", "crashed", "timeout"], 1)},
)


def cache(device="GPU", sweep=SWEEP, size=4096):
    head = {"device_name": device, "kernel_name": "conv", "problem_size": size}
    return json.dumps(head | {"tune_params_keys": KEYS, "cache": dict(enumerate(sweep))})


def t4(unit="miliseconds", keys=KEYS):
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


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


@pytest.mark.parametrize("name", ["c.json", "c.json.gz"])
@pytest.mark.parametrize("interrupted", [False, True])
def test_kernel_tuner_cache(tmp_path, name, interrupted):
    text = cache(size=[64, 64])
    frame = read_reports([write(tmp_path / name, text[:-2] + "," if interrupted else text)])
    assert frame["local_size"].tolist() == ["32x1", "32x1", "64x1", "64x1"]
    assert frame["parameters"].tolist() == ["tile=1", "tile=2"] * 2
    assert frame["status"].tolist() == ["ok", "ok", "build_failed", "refused"]
    assert frame["median_us"].tolist()[:2] == [200, 100]
    assert frame.loc[0, ["device", "kernel", "global_size"]].tolist() == ["GPU", "conv", "64x64"]


def test_nameless_devices_in_two_folders_are_two_devices(tmp_path):
    paths = [write(tmp_path / folder / "c.json", cache("")) for folder in "ab"]
    assert compare(paths).winners["device"].tolist() == ["a/c", "b/c"]


def test_other_fixed_parameters_are_another_kernel(tmp_path):
    wider = cache("B", [entry | {"width": 7} for entry in SWEEP])
    result = compare(write(tmp_path / "a.json", cache()), write(tmp_path / "b.json", wider))
    assert result.winners["problem"].nunique() == 2


def test_t4_units_and_correctness(tmp_path):
    frame = read_reports([write(tmp_path / "t.json.gz", t4("seconds"))])
    assert frame["median_us"].tolist()[:2] == [200_000, 100_000]
    assert frame["status"].tolist() == ["ok", "ok", "wrong"]


@pytest.mark.parametrize(
    ("text", "message"), [(t4("cycles"), "timeunit 'cycles'"), (t4(keys=["tile"]), "block_size_x")]
)
def test_t4_is_not_guessed_at(tmp_path, text, message):
    with pytest.raises(ReportError, match=message):
        read_reports([write(tmp_path / "t.json", text)])


def test_t4_joins_the_only_kernel_with_its_parameters(tmp_path):
    paths = [write(tmp_path / "c.json", cache()), write(tmp_path / "t.json", t4())]
    result = compare(paths)
    assert result.winners["problem"].tolist() == ["conv 4096"] * 2
    assert "names no kernel" in result.notes["note"][0]
    rival = write(tmp_path / "d.json", cache(size=8192))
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
