from tests.support import DOUBLE, doubling


def test_builders_compile_ahead_in_other_processes(source, tune, monkeypatch):
    monkeypatch.setattr("autotune.worker.system.usable_cores", lambda: 4)
    kernel = source("#if P == 5\n#error\n#endif\n" + DOUBLE)
    trials = tune(doubling(kernel, 2, parameters={"P": range(8)}), exhaustive=True).trials
    assert set(trials[trials.status == "build_failed"].parameters) == {"P=5"}
    assert trials.status.isin(["ok", "pruned"]).sum() == 7 * 2 + 1
