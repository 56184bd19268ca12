"""Running a script or module as `python` would."""

import builtins
import os
import runpy
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from autotune.cache.store import cache_dir
from autotune.capturing.python import hooks
from autotune.capturing.python.applier import applying
from autotune.capturing.python.recorder import capture
from autotune.capturing.record import Record
from autotune.errors import ProblemError


def run_applying(command: Sequence[str], is_module: bool) -> int:
    """Run it with the stored sizes, and return its exit status."""
    with applying():
        return _run(command[0], command[1:], is_module)


def run_capturing(
    command: Sequence[str], is_module: bool, max_bytes: int, max_launches: int
) -> tuple[int, list[Record] | None]:
    """Its exit status and its launches; None for those in a child that the program forked."""
    process = os.getpid()
    with hooks.profiling_queues(), capture(max_bytes, max_launches) as captured:
        status = _run(command[0], command[1:], is_module)
    return status, captured.records if os.getpid() == process else None


def _run(target: str, args: Sequence[str], is_module: bool) -> int:
    """Its exit status. It stays `__main__` afterwards, for its threads and exit handlers."""
    cache_dir()  # settled before the program changes directory
    path = Path(target).absolute()
    if not (is_module or path.is_file()):
        raise ProblemError(f"There is no file {target!r}. Name the program as you would to python.")
    sys.path[0] = str(Path.cwd() if is_module else path.resolve().parent)
    sys.argv = [target, *args]
    sys.modules["__main__"] = main = ModuleType("__main__")
    vars(main)["__builtins__"] = builtins
    try:
        if is_module:
            runpy._run_module_as_main(target)  # type: ignore[attr-defined]  # what `python -m` calls
        else:
            main.__file__ = str(path)
            exec(compile(path.read_bytes(), path, "exec"), vars(main))
    except SystemExit as request:
        if request.code is None or isinstance(request.code, int):
            return request.code or 0
        print(request.code, file=sys.stderr)
        return 1
    except (Exception, KeyboardInterrupt) as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        return 130 if isinstance(error, KeyboardInterrupt) else 1
    finally:
        _join_threads()
    return 0


def _join_threads() -> None:
    """They may still launch kernels. An executor's idle threads end only with the interpreter."""
    for thread in threading.enumerate():
        home = getattr(getattr(thread, "_target", None) or thread, "__module__", None) or ""
        ours = thread is threading.current_thread()
        if not (ours or thread.daemon or home.startswith("concurrent.futures")):
            thread.join()
