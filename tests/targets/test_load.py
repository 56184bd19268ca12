from dataclasses import replace

import pytest

from autotune.targets import load as targets
from tests.support import CARD

SMALL = {
    "rgba_split": {"images": 2, "width": 7, "height": 3},
    "transpose": {"global_size": (12, 10), "pad": True},
    "blur": {"global_size": (12, 10)},
    "stencil": {"global_size": (6, 5, 4)},
    "matmul": {"n": 6},
    "reduction": {"global_size": (96,)},
    "histogram": {"global_size": (12,)},
    "sharpen": {"global_size": (12, 10)},
}


@pytest.mark.parametrize(
    ("name", "settings"),
    [*SMALL.items(), ("rgba_split", {"images": 2, "width": 10, "height": 2, "per_item": (4, 8)})],
)
def test_bundled_problems_meet_their_references(tune, name, settings):
    assert set(SMALL) == set(targets.bundled_names())
    for problem in targets.load(targets.locate(name), targets.Flags(keywords=settings)):
        result = tune(problem, budget=0.3)
        assert any(trial.harmful for trial in result.rejected) == (name == "reduction")


@pytest.mark.parametrize(
    ("device", "keywords", "size"),
    [
        (CARD, {}, (7680, 4320)),
        (replace(CARD, type="cpu"), {}, (1920, 1080)),
        (None, {}, (3840, 2160)),
        (CARD, {"device_type": "Shared"}, (3840, 2160)),
    ],
)
def test_a_bundled_problem_suits_its_size_to_the_device(device, keywords, size):
    assert (
        next(
            targets.load(targets.locate("transpose"), targets.Flags(keywords=keywords), device)
        ).global_size
        == size
    )
