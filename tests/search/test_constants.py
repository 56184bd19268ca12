import math

import numpy as np
import pytest

from autotune.search.constants import CPU, GPU, VARIANTS
from autotune.search.planner import Planner
from autotune.search.prior import Hardware, describe
from autotune.search.variant_planner import VariantPlanner
from autotune.space.limits import Limits
from autotune.space.space import list_space

LIMITS, WHOLE = Limits((1024, 1024, 64), 1024, 1024, 0), (192, 60, 12)
A_GPU, A_CPU = Hardware(False, 100, 32, 256), Hardware(True, 8, 8, 256)


def order(hardware, parameters=None):
    space = list_space(LIMITS, WHOLE, parameters=parameters)
    planner = (VariantPlanner if parameters else Planner)(space, WHOLE, hardware, 0)
    for _ in range(30):
        (index,) = planner.propose()
        numbers = (*space[index].local_size, *space[index].parameters.values())
        planner.tell(index, 100 + 30 * sum(abs(math.log2(number / 6)) for number in numbers))
    return list(planner.times)


def scaled(record, field):
    return record._replace(**{field: getattr(record, field) / 20})


def test_the_kind_of_device_chooses_the_constants():
    assert (A_GPU.fitted, A_CPU.fitted) == (GPU, CPU)
    assert A_GPU._replace(refitted=CPU).fitted == CPU


@pytest.mark.parametrize("hardware", [A_GPU, A_CPU], ids=["gpu", "cpu"])
@pytest.mark.parametrize("part", ["prior", "length_scales"])
def test_each_weight_and_length_scale_changes_the_description(hardware, part):
    sizes, record = list_space(LIMITS, WHOLE).sizes, getattr(hardware.fitted, part)
    today = np.vstack(describe(sizes, WHOLE, hardware))
    for field, value in record._asdict().items():
        refitted = hardware.fitted._replace(**{part: scaled(record, field)})
        changed = np.vstack(describe(sizes, WHOLE, hardware._replace(refitted=refitted)))
        assert np.array_equal(changed, today) == (value == 0), field


@pytest.mark.parametrize(
    "refitted",
    [
        scaled(GPU, "exploration"),
        GPU._replace(covariance=scaled(GPU.covariance, "signal_variance")),
    ],
)
def test_the_planner_follows_other_constants(refitted):
    assert order(A_GPU._replace(refitted=refitted)) != order(A_GPU)


@pytest.mark.parametrize("field", VARIANTS._fields)
def test_the_variant_planner_follows_each_fitted_constant(field):
    parameters = {"TILE": [1, 2, 3, 4, 6, 8], "UNROLL": [1, 3, 4]}
    refitted = GPU._replace(variants=VARIANTS._replace(**{field: getattr(VARIANTS, field) * 20}))
    assert order(A_GPU._replace(refitted=refitted), parameters) != order(A_GPU, parameters)
