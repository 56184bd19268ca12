"""Problems from a bundled name, a Python file, or a `.cl` file described by flags."""

import ast
import contextlib
import inspect
import runpy
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from autotune.errors import AutotuneError, ProblemError
from autotune.kernel.code import Source
from autotune.opencl.devices import DeviceInfo
from autotune.opencl.origin import code_of
from autotune.problem import Problem
from autotune.sizes import Size
from autotune.targets.args import parse_args
from autotune.targets.fields import parse_fields
from autotune.targets.scope import Scope

_PACKAGE = Path(__file__).parents[1]
# A wheel holds them inside the package, a checkout beside it.
BUNDLED = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"


@dataclass(frozen=True)
class Flags:
    kernel: str | None = None
    global_sizes: Sequence[Size] = ()
    args: Sequence[str] = ()
    options: Sequence[str] = ()
    grid: str | None = None
    where: Sequence[str] = ()
    defines: Sequence[str] = ()  # macros that follow the candidate
    observe: Sequence[str] = ()
    keywords: Mapping[str, Any] = field(default_factory=dict)  # for a file's problems()
    overrides: Mapping[str, Any] = field(default_factory=dict)  # fields of Problem
    seed: int = 0


def bundled_names() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.py"))


def locate(target: str) -> Path:
    if target in bundled_names():
        return BUNDLED / f"{target}.py"
    if not Path(target).is_file():
        raise ProblemError(
            f"There is no file or bundled problem {target!r}. Name a .py or .cl file, or one of: "
            f"{', '.join(bundled_names())}."
        )
    return Path(target)


def load(path: Path, flags: Flags, device: DeviceInfo | None = None) -> Iterator[Problem]:
    """One global size at a time, so that only its data is in memory."""
    if path.suffix.lower() == ".py":
        yield from _from_python(path, flags, device)
        return
    if flags.keywords or not flags.global_sizes:
        raise ProblemError(
            f"Describe {path} with --global SIZE and an --arg for each argument, not --set."
        )
    source = Source(path, flags.kernel or "", flags.options)
    source.read()
    for size in flags.global_sizes:
        scope = Scope(size, flags.overrides.get("parameters", {}), flags.grid)
        fields = parse_fields(scope, flags.where, flags.defines, flags.observe)
        args = parse_args(flags.args, scope, flags.seed, device)
        yield Problem(source, size, args, **flags.overrides, **fields)


def parse_keyword(text: str) -> tuple[str, Any]:
    """NAME=VALUE, where the value is a Python literal or else text."""
    name, equals, value = text.partition("=")
    if not equals:
        raise ProblemError(f"Write NAME=VALUE, not {text!r}.")
    try:
        return name.strip(), ast.literal_eval(value.strip())
    except (ValueError, SyntaxError):
        return name.strip(), value.strip()


def _from_python(path: Path, flags: Flags, device: DeviceInfo | None) -> Iterator[Problem]:
    if flags.args:
        raise ProblemError(f"--arg describes a .cl file. {path.name} gives its own arguments.")
    with _as_script(path):
        names = runpy.run_path(str(path), run_name="autotune_target")
    make = names.get("problems")
    for size in flags.global_sizes or [()]:
        keywords = {**flags.keywords, **({"global_size": size} if size else {})}
        takes = inspect.signature(make).parameters if callable(make) else {}
        if "device_type" in takes:
            kind = "shared" if not device else "cpu" if device.type == "cpu" else "gpu"
            keywords["device_type"] = kind = str(keywords.get("device_type", kind)).lower()
            if kind not in ("gpu", "cpu", "shared"):
                raise ProblemError(f"device_type must be gpu, cpu or shared, but got {kind}.")
        if unknown := [name for name in keywords if name not in takes]:
            raise ProblemError(
                f"{path.name} has no setting {unknown[0]}. The settings are the parameters of its "
                f"function problems(): {', '.join(takes) or 'there are none'}."
            )
        with _as_script(path):
            made = make(**keywords) if callable(make) else list(names.values())
            made = list(made) if isinstance(made, Iterable) else [made]
        nested = [item if isinstance(item, list | tuple) else [item] for item in made]
        problems = list(
            dict.fromkeys(p for group in nested for p in group if isinstance(p, Problem))
        )
        if not problems:
            raise ProblemError(
                f"{path} defines no problem. Put an autotune.Problem, a list of them, or a "
                "function problems() that returns them at its top level."
            )
        yield from (_override(problem, flags) for problem in _named(problems, flags.kernel))


def _named(problems: list[Problem], kernel: str | None) -> list[Problem]:
    names = [code_of(problem.kernel).name for problem in problems]
    if kernel and kernel not in names:
        raise ProblemError(
            f"There is no kernel {kernel}. Name one of: {', '.join(dict.fromkeys(names))}."
        )
    return [
        problem for problem, name in zip(problems, names, strict=True) if kernel in (None, name)
    ]


def _override(problem: Problem, flags: Flags) -> Problem:
    changes = dict(flags.overrides)
    if "parameters" in changes:
        changes["parameters"] = {**problem.parameters, **changes["parameters"]}
    scope = Scope(problem.global_size, changes.get("parameters", problem.parameters), flags.grid)
    changes |= parse_fields(scope, flags.where, flags.defines, flags.observe)
    if flags.options:
        if not isinstance(problem.kernel, Source):
            raise ProblemError("-D and -I need an autotune.Source; this problem's kernel is built.")
        changes["kernel"] = replace(
            problem.kernel, options=[*problem.kernel.options, *flags.options]
        )
    return replace(problem, **changes) if changes else problem


@contextlib.contextmanager
def _as_script(path: Path) -> Iterator[None]:
    """It can import its neighbours, what it prints is a message, and its errors are one line."""
    sys.path.insert(0, folder := str(path.parent.absolute()))
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except AutotuneError:
        raise
    except Exception as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)
        ]
        place = f"{path}, line {lines[-1]}" if lines else str(path)
        raise ProblemError(
            f"{place}: {type(error).__name__}: {error}. Correct the file or its settings."
        ) from error
    finally:
        sys.path.remove(folder)
