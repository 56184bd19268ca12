import numpy as np
import pytest

from autotune import CheckError
from tests.support import DOUBLE, doubling, with_quirk


def test_a_reference_that_changes_nothing_proves_nothing(source, tune):
    with pytest.raises(CheckError, match="changes no buffer"):
        tune(doubling(source(with_quirk("if (in[i] > 0) return;"))))


def test_a_reference_that_no_size_meets_stores_nothing(source, tune, cache_dir):
    with pytest.raises(CheckError, match=r"None of the .* index 0 is .*, expected 0\.0"):
        tune(doubling(source(DOUBLE), reference={1: np.zeros(48)}))
    assert not list(cache_dir.rglob("*.json*"))
