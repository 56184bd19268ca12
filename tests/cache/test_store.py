import shutil
import textwrap
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import autotune
from autotune import StorageError
from autotune.cache import store
from tests.cache.support import HOSTILE, add
from tests.support import DOUBLE, doubling, entry, posix_only


def stored(folder=None):
    return [e for path in store.cache_files(folder) for e in store.read_whole(path).entries]


def test_every_device_name_gets_a_file_of_its_own_inside_the_folder(cache_dir):
    for name in HOSTILE:
        add(entry((8,), "4:1.00"), device=name)
    assert sorted(store.read(path).device for path in cache_dir.glob("*.json")) == sorted(HOSTILE)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(1, 4), st.integers(0, 9)), min_size=1, unique=True))
def test_merging_in_any_order_keeps_the_newest_of_each(tmp_path, runs):
    shutil.rmtree(folder := tmp_path / "merged", ignore_errors=True)
    for size, day in runs:
        add(entry((size,), "1:1.00", tuned_at=str(day)), by_date=True, folder=folder)
    assert {e.global_size[0]: int(e.tuned_at) for e in stored(folder)} == dict(sorted(runs))


def test_a_partial_run_never_replaces_a_finished_entry(source, tune, cache_dir):
    problem = doubling(source(DOUBLE), 5040)
    assert tune(problem).complete
    (path,) = cache_dir.glob("*.json")
    before = path.read_text()
    assert not tune(problem, budget=1e-6).complete
    assert path.read_text() == before


WRITER = """
    import itertools, os, random, signal, sys, time
    from autotune.cache import store
    from tests.support import entry

    def write(first, count):
        for n in range(first, first + count):
            store.add(store.DeviceCache("card", "platform", [entry((n + 1,), "1:1.00 " * 300)]))
        os._exit(0)
"""


def test_eight_writers_and_a_reader_lose_no_entry(python, cache_dir):
    program = textwrap.dedent(WRITER) + "write(int(sys.argv[1]), 10)"
    with ThreadPoolExecutor(8) as pool:
        writers = [pool.submit(python, "-c", program, 10 * number) for number in range(8)]
        while wait(writers, 0.01).not_done:
            stored()
    assert all(writer.result() for writer in writers)
    assert {e.global_size[0] for e in store.read(*cache_dir.glob("*.json")).entries} == set(
        range(1, 81)
    )


@posix_only
def test_a_hundred_kills_leave_the_cache_readable(python, cache_dir):
    program = """
    store.add(store.DeviceCache("card", "platform", [entry((9999,), "1:1.00")]))
    random.seed(0)
    count = 1
    for number in range(100):
        if not (child := os.fork()):
            write(10000 + 100 * number, 100)
        time.sleep(random.uniform(0, 0.03))
        os.kill(child, signal.SIGKILL)
        os.wait()
        before, count = count, len(store.read(*store.cache_files()).entries)
        assert count >= before
    print(count)"""
    assert int(python("-c", textwrap.dedent(WRITER + program)).stdout) > 1


@pytest.mark.parametrize(
    "fault", ["unwritable folder", pytest.param("full disk", marks=posix_only)]
)
def test_a_bad_disk_still_hands_back_the_result(source, tune, cache_dir, fault):
    if fault == "full disk":
        tune(doubling(source(DOUBLE), 6))
        (path,) = cache_dir.glob("*.json")
        before = path.read_text()
        path.with_suffix(".draft").symlink_to("/dev/full")
    else:
        cache_dir.write_text("a file, where root too can make no folder")
    with pytest.raises(StorageError, match="AUTOTUNE_CACHE_DIR") as caught:
        tune(doubling(source(DOUBLE), local_sizes=[4, 8]))  # so that the default cannot win
    assert 48 % caught.value.result.local_size[0] == 0
    assert fault != "full disk" or path.read_text() == before


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text[:-20],
        lambda text: text.replace('"restricted": false', '"restricted": "no"'),
        lambda text: text.replace('"right": "', '"right": "0:'),
        lambda text: "[]",
        lambda text: "",
    ],
)
def test_a_damaged_file_is_warned_of_once_and_tuning_sets_it_aside(
    source, tune, device, cache_dir, spoil
):
    problem = doubling(source(DOUBLE))
    tune(problem)
    (path,) = cache_dir.glob("*.json")
    path.write_text(text := spoil(path.read_text()))
    with pytest.warns(RuntimeWarning, match="left as it is") as warnings:
        assert [autotune.best_local_size(problem.kernel, n, device) for n in (48, 96, 48)] == [
            None
        ] * 3
    assert len(warnings) == 1
    with pytest.warns(RuntimeWarning, match="was damaged"):
        tune(problem)
    assert [aside.read_text() for aside in cache_dir.glob("*.damaged-*")] == [text]
    assert len(stored()) == 1


def test_a_newer_file_stays_untouched(source, tune, cache_dir):
    tune(problem := doubling(source(DOUBLE), local_sizes=[4, 8]))
    (path,) = cache_dir.glob("*.json")
    path.write_text(text := path.read_text().replace('"version": 2', '"version": 3'))
    with pytest.raises(StorageError, match="left as it is") as caught:
        tune(problem)
    assert caught.value.result.local_size and path.read_text() == text
