"""Running a script or module as `python` would."""

import importlib.util
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path

from autotune.errors import ProblemError


def run_program(target: str, args: Sequence[str], is_module: bool) -> int:
    """Its exit status."""
    path = Path(target)
    sys.path[0] = str(Path.cwd() if is_module else path.resolve().parent)
    sys.argv = [target, *args]
    if not (importlib.util.find_spec(target.partition(".")[0]) if is_module else path.exists()):
        kind = "module" if is_module else "file"
        raise ProblemError(
            f"There is no {kind} {target!r}. Name the program as you would to python."
        )
    try:
        if is_module:
            runpy.run_module(target, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(target, run_name="__main__")
    except SystemExit as request:
        if request.code is None or isinstance(request.code, int):
            return request.code or 0
        print(request.code, file=sys.stderr)
        return 1
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals["__name__"] in (__name__, "runpy"):
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        return 1
    return 0
