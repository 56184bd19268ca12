import pytest

from autotune.report.compare.comparison import compare
from autotune.report.read import read_reports
from tests.report.support import (
    SWEEP,
    kernel_tuner_cache,
    written,
)


@pytest.mark.parametrize("name", ["c.json", "c.json.gz"])
@pytest.mark.parametrize("interrupted", [False, True])
def test_kernel_tuner_cache(tmp_path, name, interrupted):
    text = kernel_tuner_cache(size=[64, 64])
    frame = read_reports([written(tmp_path / name, text[:-2] + "," if interrupted else text)])
    assert frame["local_size"].tolist() == ["32x1", "32x1", "64x1", "64x1"]
    assert frame["parameters"].tolist() == ["tile=1", "tile=2"] * 2
    assert frame["status"].tolist() == ["ok", "ok", "build_failed", "refused"]
    assert frame["median_us"].tolist()[:2] == [200, 100]
    assert frame.loc[0, ["device", "kernel", "global_size"]].tolist() == ["GPU", "conv", "64x64"]


def test_nameless_devices_in_two_folders_are_two_devices(tmp_path):
    paths = [written(tmp_path / folder / "c.json", kernel_tuner_cache("")) for folder in "ab"]
    assert compare(paths).winners["device"].tolist() == ["a/c", "b/c"]


def test_other_fixed_parameters_are_another_kernel(tmp_path):
    wider = kernel_tuner_cache("B", [entry | {"width": 7} for entry in SWEEP])
    result = compare(
        written(tmp_path / "a.json", kernel_tuner_cache()), written(tmp_path / "b.json", wider)
    )
    assert result.winners["problem"].nunique() == 2


def test_the_file_may_name_its_block_sizes(tmp_path):
    text = kernel_tuner_cache().replace("block_size_x", "threads")
    text = text.replace('"cache"', '"block_size_names": ["threads", "block_size_y"], "cache"')
    frame = read_reports([written(tmp_path / "c.json", text)])
    assert frame["local_size"].tolist() == ["32", "32", "64", "64"]
