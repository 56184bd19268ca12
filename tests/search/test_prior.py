import numpy as np
import pytest

from autotune.search.prior import Hardware, describe

GPU, CPU = Hardware(False, 100, 32, 256), Hardware(True, 8, 8, 4096)


@pytest.mark.parametrize(
    ("hardware", "better", "worse"),
    [
        pytest.param(GPU, (32, 5), (32, 1), id="a small group"),
        pytest.param(GPU, (160, 1), (130, 1), id="idle lanes"),
        pytest.param(GPU, (32, 4), (2, 64), id="a narrow row"),
        pytest.param(GPU, (32, 8), (32, 16), id="over the kernel's limit"),
        pytest.param(CPU, (64, 4), (4, 64), id="a CPU's lanes run along the first axis"),
    ],
)
def test_the_prior_expects_a_flawed_size_to_be_slower(hardware, better, worse):
    _, prior = describe(np.array([better, worse]), (64 * 65 * 5, 64 * 5), hardware)
    assert prior[0] < prior[1]


def test_padding_costs_the_work_that_it_adds():
    sizes = np.array([[256]])
    (_, exact), (_, padded) = (describe(sizes, (whole,), GPU) for whole in (512, 257))
    assert padded - exact == pytest.approx(np.log(512 / 257), abs=1e-5)
