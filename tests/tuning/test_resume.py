import json

import pytest

from autotune import Problem
from tests.support import DOUBLE, Stop, doubling, stop_after, with_quirk

SEGFAULT = "if (size == 3) out[i + (1ul << 44)] = 1;"


@pytest.mark.parametrize("change", ["nothing", "kernel", "input"])
@pytest.mark.needs("large groups")
def test_an_interrupted_run_resumes_unless_something_changed(source, tune, cache_dir, change):
    problem = doubling(source(DOUBLE), 240)
    first, progress = stop_after(6)
    with pytest.raises(Stop):
        tune(problem, exhaustive=True, progress=progress)
    assert not list(cache_dir.glob("*.json"))
    with next(cache_dir.glob("journals/*")).open("a") as journal:
        journal.write('\n{"candidate": {"local_si')
    if change == "kernel":
        source(DOUBLE.replace("2 *", "3 *"))
    elif change == "input":
        problem.args[0][200] += 1
    second, progress = stop_after(0)
    tune(problem, exhaustive=True, progress=progress)
    assert (second[:6] == first) == (change == "nothing")
    assert len(second) == len({trial.candidate for trial in second}) == 21


KILLED_AFTER_A_CRASH = """
import os, signal, sys
from autotune.cli import main
from autotune.search.journal import FileJournal as Journal
record, how = Journal.record, sys.argv.pop()
def record_and_die(self, result, in_study):
    record(self, result, in_study)
    if result.status == "crashed":
        exec(how)
Journal.record = record_and_die
main()
"""


@pytest.mark.parametrize(
    ("how", "status"), [("os._exit(9)", 9), ("signal.raise_signal(signal.SIGINT)", 130)]
)
def test_a_killed_run_resumes_and_does_not_crash_again(
    source, python, cli, cpu, cache_dir, how, status
):
    source(with_quirk(SEGFAULT))
    command = ["tune", "kernel.cl", "--global=24", "--arg=float[N]", "--arg=float[N]=0"]
    assert (
        "Traceback" not in python("-c", KILLED_AFTER_A_CRASH, *command, how, status=status).stderr
    )
    # Marked, to show that the resumed run takes this verdict from the journal.
    (journal,) = cache_dir.glob("journals/*")
    journal.write_text(journal.read_text().replace("the worker died", "earlier, it died"))
    (rejected,) = json.loads(cli(*command, "--json").stdout)["rejected"]
    assert rejected["reason"].startswith("earlier") and not journal.exists()


def test_a_run_whose_first_sizes_are_all_wrong_resumes(source, tune):
    problem = doubling(source(with_quirk("if (size != 4) return;")), 240)
    problem = Problem(problem.kernel, 240, problem.args, reference={1: 2 * problem.args[0]})
    with pytest.raises(Stop):
        tune(problem, progress=stop_after(8)[1])
    assert tune(problem).local_size == (4,)


def test_a_changed_callback_starts_a_run_afresh(source, tune):
    """Both give the same value at the reference size, so only their code tells them apart."""
    kernel, (first, stop) = source(DOUBLE), stop_after(6)
    with pytest.raises(Stop):
        tune(doubling(kernel, 240, observe=lambda a: a[1][0]), exhaustive=True, progress=stop)
    second, note = stop_after(0)
    tune(doubling(kernel, 240, observe=lambda a: a[1][:1]), exhaustive=True, progress=note)
    assert second[:6] != first
