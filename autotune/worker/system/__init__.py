"""All that differs by operating system. It needs nothing of ours, so any package may use it.

Lookups load it, so the slower modules are imported where they are needed.
"""

import os
import sys

if sys.platform == "win32":
    from autotune.worker.system import windows as _own
else:
    from autotune.worker.system import posix as _own

INTEL_RUNTIME, HOW_TO_REGISTER, PYTHON = _own.INTEL_RUNTIME, _own.HOW_TO_REGISTER, _own.PYTHON
host_bytes, fenced_memory = _own.host_bytes, _own.fenced_memory
as_option, replace_file, read_file = _own.as_option, _own.replace_file, _own.read_file
start_child, join_parent, kill_child = _own.start_child, _own.join_parent, _own.kill_child
cause_of_crash, after_fork = _own.cause_of_crash, _own.after_fork


def enable_bundled_runtime() -> None:
    """Let the loader find the `cpu` extra's runtime, which pip cannot register.

    Only where no driver is registered: an import must not change which device a program gets.
    """
    if "OCL_ICD_FILENAMES" not in os.environ and INTEL_RUNTIME.exists() and not _own.has_driver():
        os.environ["OCL_ICD_FILENAMES"] = str(INTEL_RUNTIME)


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
