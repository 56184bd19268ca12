"""Running a script or module as `python` would."""

import builtins
import runpy
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from autotune.errors import ProblemError


def run_program(target: str, args: Sequence[str], is_module: bool) -> int:
    """Its exit status. It stays `__main__` afterwards, for its threads and exit handlers."""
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
