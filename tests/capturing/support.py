import json
import textwrap

import numpy as np
import pyopencl as cl

from autotune.cache import manage
from autotune.capturing.record import MAX_BYTES, MAX_LAUNCHES, Selection


def buffer(queue, count=24):
    return cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(count, np.int32))


def first_of(queue, memory):
    cl.enqueue_copy(queue, host := np.empty(1, np.int32), memory)
    return host[0]


TELL = "kernel void tell(global int *out) { out[0] = get_local_size(0); }"

_START = """
import os, signal, subprocess, sys, time
import numpy as np, pyopencl as cl
{context}
queue = cl.CommandQueue(context)
def buffer(array): return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)
def zeros(count): return buffer(np.zeros(count, np.float32))
def floats(count): return buffer(np.random.default_rng(0).random(count, np.float32) + 1)
def build(text, *options):
    programs.append(program := cl.Program(context, text).build(list(options)))
    return cl.Kernel(program, program.kernel_names.split(";")[0])
def told(kernel, whole, local, *scalars, **how):
    kernel(queue, whole, local, out := zeros(1), *scalars, **how)
    cl.enqueue_copy(queue, host := np.empty(1, np.int32), out)
    return int(host[0])
programs = []
"""


class App:
    """A pyopencl program in the test's folder, and ways to start it."""

    def __init__(self, python, folder):
        self._python, self._folder = python, folder

    @staticmethod
    def text(body, context="context = cl.create_some_context(False)"):
        return f"{_START.format(context=context)}{textwrap.dedent(body)}\nqueue.finish()\n"

    def write(self, body):
        (self._folder / "app.py").write_text(self.text(body))
        return self

    def plain(self, **more):
        return self._python("app.py", **more)

    def run(self, *options, **more):
        """What it printed, with the summary's lines in `lines` and by kernel in `notes`."""
        how = ["-m", "autotune", "run", "--json", "summary.json", *options]
        done = self._python(*how, "app.py", **more)
        done.summary = json.loads((self._folder / "summary.json").read_text())
        done.lines = done.summary["launches"]
        done.notes = {line["kernel"]: line["note"] for line in reversed(done.lines)}
        return done

    def tune(self, *options, **more):
        return self.run("--tune", "--budget=0.05", *options, **more)


def stored():
    """The kernel and global size of each entry."""
    return [(e.kernel, e.global_size) for cache in manage.read_all()[0] for e in cache.entries]


def capture(python_env, *command, **limits):
    """The records of a program, without tuning them."""
    from autotune.capturing.layer.capturer import Capturer  # only Linux can import these
    from autotune.capturing.layer.program import run_under_layer

    how = {"selection": Selection(), "max_bytes": MAX_BYTES, "max_launches": MAX_LAUNCHES} | limits
    variables = [f"{name}={python_env[name]}" for name in _PASSED if name in python_env]
    observed = run_under_layer(["env", *variables, *map(str, command)], Capturer(**how))
    assert observed.ending.status == 0
    return observed.records


_PASSED = ("PYOPENCL_CTX", "OCL_ICD_FILENAMES", "POCL_WORK_GROUP_SPECIALIZATION", "PYTHONWARNINGS")
