import json
import re
import textwrap

import pytest


@pytest.mark.parametrize("example", [["pipeline.py", 48, 20, 3], ["pagerank.py", 600]])
@pytest.mark.needs("a timer")
def test_programs_give_the_same_results(python, cli, pytestconfig, example):
    command = [pytestconfig.rootpath / "examples" / example[0], *example[1:]]
    plain, tuning = (
        python(*command),
        cli("run", "--tune", "-v", "--min-share=0", "--budget=0.05", *command),
    )
    assert plain.stdout == tuning.stdout == cli("run", *command).stdout
    shares = [float(share) for share in re.findall(r"([\d.]+)%", tuning.stderr)]
    assert shares == sorted(shares, reverse=True) and sum(shares) == pytest.approx(100, abs=1)
    stored = {record["kernel"] for record in json.loads(cli("cache", "list", "--json").stdout)}
    assert stored >= {"to_grey", "smooth_and_turn", "posterise"} or "gather_rank" in stored


def test_outputs_are_checked_before_the_program_starts(cli, tmp_path):
    (tmp_path / "app.py").write_text("print('ran')")
    for options in (["--tune", "--csv=app.py"], ["--json=app.py"], ["--kernel=k"]):
        assert not cli("run", *options, "app.py", status=1).stdout


def test_a_program_keeps_its_main_module_for_threads_and_exit_handlers(python, cli, tmp_path):
    (tmp_path / "app.py").write_text(
        textwrap.dedent("""
        import atexit, concurrent.futures, os, pickle, threading
        class Own: pass
        def late(file=__file__): print(os.path.isabs(file), len(pickle.dumps(Own())))
        atexit.register(late)
        (idle := concurrent.futures.ThreadPoolExecutor()).submit(int)
        threading.Timer(0.1, late).start()""")
    )
    assert python("app.py").stdout == cli("run", "--tune", "app.py").stdout
