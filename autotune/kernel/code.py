"""What a kernel is made of: its source, headers and options, and the digest that names them."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyopencl as cl

from autotune.errors import ProblemError
from autotune.kernel.options import sort_options
from autotune.kernel.text import (
    comparable,
    included_names,
    kernel_names,
    quoted_files,
    strip_comments,
)

MAX_SOURCE_BYTES = 64 << 20

Macros = Mapping[str, str]

_PYOPENCL_HEADERS = str(Path(cl.__file__).parent / "cl")


@dataclass(frozen=True)
class Source:
    """A kernel in a file. `name` may be left out where the file has only one."""

    path: str | os.PathLike[str]
    name: str = ""
    options: str | Sequence[str] = ()

    def __post_init__(self) -> None:
        try:
            words = shlex.split(self.options) if isinstance(self.options, str) else self.options
        except ValueError as error:
            raise ProblemError(f"Close the quote in the options {self.options!r}.") from error
        object.__setattr__(self, "options", tuple(map(str, words)))

    def read(self) -> "Code":
        """The file and its headers as they are on disk now."""
        path = Path(self.path).absolute()
        code = Code.of(_read_text(path), self.options, path.parent)
        return replace(code, name=self.name or _only_kernel(code.text, path), file=path.name)


@dataclass(frozen=True)
class Code:
    """All that a build needs, free of the working directory."""

    text: str
    name: str = ""
    flags: tuple[str, ...] = ()
    macros: Macros = field(default_factory=dict)
    include_dirs: tuple[str, ...] = ()
    headers: tuple[str, ...] = ()  # the text of everything that it includes
    file: str = ""

    @classmethod
    def of(cls, text: str, options: Sequence[str], folder: Path | None = None) -> "Code":
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        forced = os.environ.get("PYOPENCL_BUILD_OPTIONS", "").split()
        dirs, flags, macros = sort_options([*options, *forced])
        if not included_names(text):
            return cls(text, flags=flags, macros=macros)
        dirs = [*([str(folder)] if folder else []), *dirs, _PYOPENCL_HEADERS, "."]
        found = tuple(dict.fromkeys(str(Path(d).absolute()) for d in dirs if Path(d).is_dir()))
        return cls(text, flags=flags, macros=macros, include_dirs=found).reread()

    def reread(self) -> "Code":
        """The same code with its headers as they are on disk now."""
        return replace(self, headers=tuple(map(_read_text, self.header_paths())))

    def header_paths(self) -> list[Path]:
        """Every file that an `#include` may reach, whatever `#if` stands around it."""
        paths: list[Path] = []
        pending: list[tuple[str, Path | None]] = [(self.text, None)]
        quoted = quoted_files(" ".join(self.macros.values()))
        computed = False
        while pending:
            text, folder = pending.pop()
            text = strip_comments(text)
            names = included_names(text)
            # `#include SOME_MACRO` may reach any file that is named in quotes.
            quoted += quoted_files(text)
            computed = computed or "" in names
            for name in [*filter(None, names), *(quoted if computed else ())]:
                places = [str(folder), *self.include_dirs] if folder else self.include_dirs
                path = next((p for d in places if (p := Path(d, name)).is_file()), None)
                if path and (path := path.resolve()) not in paths:
                    paths.append(path)
                    pending.append((_read_text(path), path.parent))
        return paths

    @property
    def digest(self) -> str:
        """Names the code apart from its macros, which tuning may vary."""
        texts = map(comparable, (self.text, *self.headers))
        return digest_of(self.name, sorted(self.flags), *texts)

    @property
    def identity(self) -> tuple[str, tuple[tuple[str, str], ...]]:
        return self.digest, tuple(sorted(self.macros.items()))


def digest_of(*parts: object) -> str:
    import hashlib  # milliseconds that importing the package should not cost

    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_SOURCE_BYTES:
            raise ProblemError(f"{path} is over {MAX_SOURCE_BYTES >> 20} MB. Name a source file.")
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise ProblemError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def _only_kernel(text: str, path: Path) -> str:
    names = kernel_names(text)
    if len(names) != 1:
        found = f"the kernels {', '.join(names)}" if names else "no `kernel void` in plain text"
        raise ProblemError(f"{path} has {found}. Name the one to use (--kernel NAME).")
    return names[0]
