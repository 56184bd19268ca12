"""`autotune run --tune`: what it tunes, and what it says."""

import os
import signal
import subprocess
import sys
from contextlib import nullcontext

import pytest

import autotune
from autotune.cache import manage
from autotune.capturing import schedule
from autotune.capturing.record import TOO_LIGHT, Selection
from autotune.capturing.savings import as_tuned
from tests.capturing.support import stored

ROOT = "kernel void root(global const float *x, global float *y) { y[get_global_id(0)] = sqrt(x[get_global_id(0)]); }"
SPIN = """kernel void spin(global float *y) {
    float v = get_global_id(0);
    for (int k = 0; k < 300; k++) v = sin(v) + 1;
    y[get_global_id(0)] = v; }"""
BOTH = f"""
    build({ROOT!r})(queue, (8,), None, floats(8), zeros(8))
    spin, y = build({SPIN!r}), zeros(512)
    for _ in range(3): spin(queue, (512,), None, y)"""


def tune(records, total_s=60, progress=None, **selection):
    plan = schedule.Schedule(records, Selection(**selection))
    plan.tune(total_s, 0.02, lambda _: nullcontext(progress))
    return plan


def with_times(records, *device_us):
    for record, time_us in zip(records, device_us, strict=True):
        record.device_us = time_us
    return records


def test_the_heaviest_comes_first_and_the_light_are_left_out(captured):
    root, spin = records = with_times(captured(BOTH), 5, 1000)
    assert list(tune(records).results) == [spin] and root.reason == TOO_LIGHT
    assert list(tune(records, least_share=0, again=True).results) == [spin, root]
    assert list(tune(records, kernels=["root"], again=True).results) == [root]


def test_what_is_tuned_is_not_tuned_again_unless_asked(app):
    program = app(BOTH)

    def dates():
        return [entry.tuned_at for entry in manage.read_all()[0][0].entries]

    program.tune("--kernel=spin", "--budget=1e-6")  # unfinished, so that any later run replaces it
    first = dates()
    assert program.tune("--kernel=spin").notes["spin"].startswith("already tuned")
    assert dates() == first
    program.tune("--kernel=spin", "--again")
    assert len(first) == 1 and dates() > first
    assert "no kernel absent" in program.tune("--kernel=absent", status=1).stderr


def test_one_of_a_blind_kernels_many_light_launches_is_tuned_for_all(captured):
    records = captured(f"""
        spin, y = build({SPIN!r}), zeros(512)
        for whole in range(200, 400): spin(queue, (whole,), None, y)""")
    assert len(tune(with_times(records, *[10] * 200)).results) == 1


@pytest.mark.parametrize("warm_ups", [0, 1, 5])
def test_outputs_that_already_hold_the_result_and_a_warm_up_on_zeros(captured, warm_ups):
    (record,) = captured(f"""
        root, x, y = build({ROOT!r}), floats(64), floats(64)
        for turn in range(40): root(queue, (64,), None, zeros(64) if turn < {warm_ups} else x, y)""")
    record.inputs = [args for args in record.inputs if args[0].any()][:1]
    assert tune([record]).results


@pytest.mark.needs("a timer")
def test_a_launch_that_has_run_out_of_work_is_tuned_as_it_first_was(captured):
    text = "kernel void cap(global float *y) { int i = get_global_id(0); if (y[i] > 1.5f) y[i] = 1.5f; }"
    (record,) = captured(f"""
        cap, y = build({text!r}), floats(64)
        for _ in range(10): cap(queue, (64,), None, y)""")
    assert tune([record]).results


@pytest.mark.parametrize("stride", [256, 1 << 16], ids=["wrong", "crashes"])
def test_a_kernel_that_works_only_at_its_own_size_is_soon_left_alone(app, tmp_path, cpu, stride):
    text = f"""kernel void tiles(global float *y) {{
        size_t tile = get_group_id(1) * get_num_groups(0) + get_group_id(0);
        size_t at = tile * {stride} + get_local_id(1) * 16 + get_local_id(0);
        y[{"at % 4096" if stride == 256 else "at"}] = get_local_size(0) * 1000 + get_local_size(1); }}"""
    program = app(f"build({text!r})(queue, (64, 64), (16, 16), zeros(16 * {stride}))")
    assert (
        program.run("--tune", "--csv=report.csv").notes["tiles"].startswith("works only at its own")
    )
    assert len((tmp_path / "report.csv").read_text().splitlines()) <= 8
    assert program.tune().notes["tiles"] == "already tuned: some sizes went wrong"


def test_a_size_with_other_bits_is_never_the_one_applied(app):
    """Blind, yet the order of its additions follows the shape of its groups."""
    text = """kernel void total(global const float *x, global float *out) {
        volatile global int *sum = (global int *)out;
        const float own = x[get_global_id(1) * 16 + get_global_id(0)];
        for (int old = *sum; old != atomic_cmpxchg(sum, old, as_int(as_float(old) + own)); old = *sum); }"""
    program = app(f"""
        build({text!r})(queue, (16, 16), (1, 16), floats(256), out := zeros(1))
        cl.enqueue_copy(queue, got := np.empty(1, np.float32), out)
        print(got.tobytes().hex())""")
    threads = "POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT", "LP_NUM_THREADS"
    serial = {"env": dict.fromkeys(threads, "1")}
    plain = program.plain(**serial).stdout
    tuning = program.run("--tune", **serial)
    (entry,) = manage.read_all()[0][0].entries
    if not entry.other_bits:
        pytest.skip("this device does not repeat its order")
    winner = "x".join(map(str, entry.variants[0].seen[0].local_size))
    assert winner not in entry.other_bits.split()
    assert plain == tuning.stdout == program.run(**serial).stdout


def test_a_winner_must_hold_on_the_other_copies_too(captured, monkeypatch, cpu):
    """Blind, and yet a cell's value depends on whether its neighbour came first, unless all are alike."""
    text = """kernel void pull(global int *a, global int *count) {
        const int x = get_global_id(0), y = get_global_id(1);
        a[y * 64 + x] = max(a[y * 64 + x], a[min(y + 1, 63) * 64 + max(x - 1, 0)]); count[0] = 1; }"""
    (record,) = captured(f"""
        pull, count = build({text!r}), zeros(1)
        for a in floats(4096), zeros(4096): pull(queue, (64, 64), (1, 64), a, count)""")
    record.inputs.sort(key=lambda args: args[0].any())
    record.driver_settings = {"POCL_MAX_PTHREAD_COUNT": "1"}
    monkeypatch.setenv("POCL_MAX_PTHREAD_COUNT", "2")
    try:
        schedule.Schedule([record], Selection()).tune(60, None, lambda _: nullcontext(None))
    finally:
        autotune.shutdown()
    assert record.change().reason


def test_the_drivers_that_a_script_chooses_are_used_for_tuning_too(app, python, cpu):
    if "Portable" not in cpu.platform.name:
        pytest.skip("needs PoCL")
    app(BOTH)
    command = ["env", "POCL_DEVICES=basic", sys.executable, "app.py"]
    python("-m", "autotune", "run", "--tune", "--budget=0.02", "--kernel=root", *command)
    assert manage.read_all()[0][0].device.startswith(("basic", "cpu-minimal"))


def test_the_total_time_ends_the_tuning_wherever_it_is(captured):
    records = with_times(captured(BOTH), 10, 10)
    plan = tune(records, total_s=0.5, progress=lambda *_: signal.pause())
    assert not plan.results and {record.reason for record in records} == {schedule.NO_TIME}


def test_a_launch_too_slow_for_the_time_left_makes_way_for_the_next(captured):
    root, spin = records = with_times(captured(BOTH), 1e5, 3e7)
    assert list(tune(records, least_share=0).results) == [root] and spin.reason == schedule.NO_TIME


def test_ctrl_c_keeps_and_prints_what_is_done(app, device_env, tmp_path):
    app(BOTH)
    code = """if True:
        import os, signal
        from autotune.capturing import schedule
        from autotune.cli import main
        real, calls = schedule.tune_record, []
        def tune_record(*how):
            calls.append(how)
            return real(*how) if len(calls) == 1 else signal.raise_signal(signal.SIGINT)
        schedule.tune_record = tune_record
        main()"""
    command = [
        sys.executable,
        "-c",
        code,
        "run",
        "--tune",
        "--min-share=0",
        "--csv=r.csv",
        "app.py",
    ]
    env = device_env | {
        "PYTHONPATH": os.pathsep.join(sys.path),
        "AUTOTUNE_CACHE_DIR": str(tmp_path / "cache"),
    }
    done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 130 and "not tuned: stopped by Ctrl-C" in done.stderr
    assert stored() == [("spin", (512,))] and "spin" in (tmp_path / "r.csv").read_text()


def test_pyopencls_own_cache_hides_no_source(app, runtime, tmp_path):
    env = {"PYOPENCL_CTX": runtime.platform.name[:8], "XDG_CACHE_HOME": str(tmp_path / "xdg")}
    program = app(BOTH)
    program.plain(env=env)
    program.tune("--kernel=root", env=env)
    assert stored() == [("root", (8,))]


@pytest.mark.parametrize(("folder", "rebuilt"), [("clesperanto/a", True), ("other/a", False)])
def test_a_binary_is_refused_only_to_a_library_that_builds_it_again(app, tmp_path, folder, rebuilt):
    file, env = tmp_path / "xdg" / folder / "root.bin", {"XDG_CACHE_HOME": str(tmp_path / "xdg")}
    file.parent.mkdir(parents=True)
    program = app(f"""
        try:
            made = cl._cl._Program(context, context.devices, [open({str(file)!r}, "rb").read()])
            made = cl.Program(made).build()
        except (OSError, cl.Error):
            made = cl.Program(context, {ROOT!r}).build(cache_dir=False)
            open({str(file)!r}, "wb").write(made.binaries[0])
        made.root(queue, (8,), None, floats(8), zeros(8))""")
    program.plain(env=env)
    assert "source is unknown" in program.run(env=env).notes["root"]
    program.tune(env=env)
    assert bool(stored()) == rebuilt == ("unknown" not in program.run(env=env).notes["root"])


def test_a_noisy_run_says_so_in_its_line(captured, monkeypatch):
    records = with_times(captured(BOTH), 5, 1000)
    monkeypatch.setattr("autotune.measure.finals._FAR_SLOWER", 0)
    monkeypatch.setattr("autotune.measure.finals.MOST_ROUNDS", 0)
    plan = tune(records)
    assert "too noisy" in as_tuned(records, plan.results)[0].note
