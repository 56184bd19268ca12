"""Finds the fastest OpenCL work-group size that gives the right output."""

import importlib
from typing import TYPE_CHECKING, Any

from autotune.cache.answers import Launch
from autotune.cache.lookup import best_launch, best_local_size
from autotune.cache.store import use_cache
from autotune.errors import (
    AutotuneError,
    BuildError,
    CheckError,
    DeviceError,
    NoSafeSizeError,
    ProblemError,
    ReportError,
    StorageError,
)
from autotune.kernel.code import Source
from autotune.opencl.origin import watch_builds
from autotune.worker.system import enable_bundled_runtime

if TYPE_CHECKING:
    from autotune.candidate import Candidate
    from autotune.capturing.python.recorder import capture
    from autotune.capturing.python.tuned import tuned
    from autotune.opencl.arguments import Image, Sampler
    from autotune.opencl.capacity import require_memory
    from autotune.problem import Problem
    from autotune.report.compare.comparison import compare
    from autotune.tuning.result import Result
    from autotune.tuning.tune import tune
    from autotune.worker.pool import shutdown

__all__ = [
    "AutotuneError",
    "BuildError",
    "Candidate",
    "CheckError",
    "DeviceError",
    "Image",
    "Launch",
    "NoSafeSizeError",
    "Problem",
    "ProblemError",
    "ReportError",
    "Result",
    "Sampler",
    "Source",
    "StorageError",
    "best_launch",
    "best_local_size",
    "capture",
    "compare",
    "require_memory",
    "shutdown",
    "tune",
    "tuned",
    "use_cache",
]

# An application that only looks sizes up should not wait for the tuner to load.
_LAZY = {
    "Candidate": "candidate",
    "Image": "opencl.arguments",
    "Problem": "problem",
    "Result": "tuning.result",
    "Sampler": "opencl.arguments",
    "capture": "capturing.python.recorder",
    "compare": "report.compare.comparison",
    "require_memory": "opencl.capacity",
    "shutdown": "worker.pool",
    "tune": "tuning.tune",
    "tuned": "capturing.python.tuned",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'autotune' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"autotune.{_LAZY[name]}"), name)
    return globals()[name]


enable_bundled_runtime()
watch_builds()
