from hypothesis import given
from hypothesis import strategies as st

from autotune.report.compare.comparison import compare
from tests.report.support import (
    quick,
    table,
)

outcomes = st.dictionaries(
    st.sampled_from(["8", "16", "32", "32 T=2"]), st.integers(1, 9) | st.just("wrong"), min_size=1
)


@quick
@given(st.lists(outcomes, min_size=2, max_size=4))
def test_the_size_to_ship_agrees_with_trying_every_size(devices):
    times = [{size: t for size, t in device.items() if t != "wrong"} for device in devices]
    worst = {
        size: max(device[size] / min(device.values()) for device in times)
        for size in set.intersection(*map(set, times))
    }
    result = compare([table(f"GPU {n}", device) for n, device in enumerate(devices)])
    (row,) = result.portable.itertuples()
    assert row.shared_candidates == len(worst)
    assert len(result.matrix) == len(devices) * sum(map(bool, times))
    if worst:
        assert row.worst_slowdown == min(worst.values())
        assert row.worst_slowdown == worst[f"{row.local_size} {row.parameters}".strip()]
