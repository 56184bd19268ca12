import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pytest

import autotune
from autotune import best_launch, best_local_size
from autotune.cache import lookup
from tests.support import DOUBLE, build, doubling, entry, put


def test_untuned_is_none_which_pyopencl_accepts_and_a_tune_shows_at_once(queue):
    kernel = cl.Program(queue.context, DOUBLE).build().twice
    buffers = [cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 192) for _ in range(2)]
    assert best_local_size(kernel, (48,)) is None
    kernel(queue, (48,), best_local_size(kernel, (48,)), *buffers).wait()
    assert best_launch(kernel, 48) == autotune.Launch(None, (48,), {}, "default")
    winner = autotune.tune(doubling(kernel)).local_size
    for size in ((48,), [48], 48, np.int64(48), np.array([48]), (np.uint8(48),), (np.array(48),)):
        assert (
            best_local_size(kernel, size) == best_local_size(kernel, size, queue.device) == winner
        )
    assert (best_launch(kernel, 48).origin, best_launch(kernel, 96).origin) == (
        "measured",
        "inferred",
    )
    with pytest.raises(autotune.ProblemError):
        best_local_size(kernel, (0,))


def test_threads_agree_and_memory_is_bounded(device, monkeypatch):
    monkeypatch.setattr(lookup, "MAX_ANSWERS", 50)
    kernel = build(device, DOUBLE, "twice")
    put(kernel, device, entry((1024,), "64:1.00 8:2.00"))

    def sweep(turn):
        if turn % 2:
            autotune.use_cache(None)
        return [best_local_size(kernel, (count,)) for count in range(1, 300)]

    first, *others = ThreadPoolExecutor(4).map(sweep, range(8))
    assert first[127] and all(other == first for other in others)
    assert len(kernel._autotune_sizes) <= 50


def test_an_application_carries_its_own_folder_and_nothing_is_written(device, cache_dir, tmp_path):
    kernel = build(device, DOUBLE, "twice")
    put(kernel, device, entry((48,), "6:1.00"))
    (shipped := tmp_path / "shipped").mkdir()
    shutil.move(*cache_dir.glob("*.json"), shipped)
    assert best_local_size(kernel, 48) is None
    autotune.use_cache(shipped)
    assert best_local_size(kernel, 48) == (6,)
    assert len(list(shipped.iterdir())) == 1
