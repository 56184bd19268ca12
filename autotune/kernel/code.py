"""What a kernel is made of: its source, headers and options, and the digest that names them."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyopencl as cl

from autotune.errors import ProblemError
from autotune.kernel.options import sort_options
from autotune.kernel.text import (
    comparable,
    includes,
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
    text: str | None = field(default=None, repr=False, kw_only=True)  # in place of the file's

    @classmethod
    def from_text(cls, text: str, name: str = "", options: str | Sequence[str] = ()) -> "Source":
        """A kernel that is in no file. It is the same kernel as one that pyopencl builds from
        this text and these options, and its headers are found from the working directory.
        """
        if not isinstance(text, str) or len(text) > MAX_SOURCE_BYTES:
            raise ProblemError(f"The text must be a str of up to {MAX_SOURCE_BYTES >> 20} MB.")
        return cls("", name, options, text=text)

    def __post_init__(self) -> None:
        try:
            words = shlex.split(self.options) if isinstance(self.options, str) else self.options
        except ValueError as error:
            raise ProblemError(f"Close the quote in the options {self.options!r}.") from error
        object.__setattr__(self, "options", tuple(map(str, words)))

    def read(self) -> "Code":
        """The file and its headers as they are on disk now."""
        if self.text is not None:
            code = Code.of(self.text, self.options)
            return replace(code, name=self.name or _only_kernel(code.text, "The text"))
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
    include_dirs: tuple[str, ...] = ()  # the folder to build in, then those for -I
    headers: tuple[str, ...] = ()  # the text of everything that it includes
    file: str = ""
    linked: tuple["Code", ...] = ()  # compiled apart, and then linked with it
    link_flags: tuple[str, ...] = ()

    @classmethod
    def of(cls, text: str, options: Sequence[str], folder: Path | None = None) -> "Code":
        """As pyopencl would build it in this process. `folder` is that of its file."""
        forced = os.environ.get("PYOPENCL_BUILD_OPTIONS", "").split()
        return cls.as_built(text, [*options, *forced], Path(), folder)

    @classmethod
    def as_built(
        cls, text: str, options: Sequence[str], working_dir: Path, folder: Path | None = None
    ) -> "Code":
        """As a driver gets it, in a process with this working directory."""
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        dirs, flags, macros = sort_options(options)
        if not includes(text):
            return cls(text, flags=flags, macros=macros)
        # Drivers look in the working directory first. For a file, its own folder stands in.
        dirs = [str(folder or "."), *dirs, _PYOPENCL_HEADERS, "."]
        found = [str(path.absolute()) for each in dirs if (path := working_dir / each).is_dir()]
        include_dirs = (*found[:1], *dict.fromkeys(found[1:]))
        return cls(text, flags=flags, macros=macros, include_dirs=include_dirs).reread()

    def reread(self) -> "Code":
        """The same code with its headers as they are on disk now."""
        headers = tuple(map(_read_text, self.header_paths()))
        return replace(self, headers=headers, linked=tuple(map(Code.reread, self.linked)))

    def header_paths(self) -> list[Path]:
        """Every file that an `#include` may reach, whatever `#if` stands around it."""
        paths: list[Path] = []
        pending = [(self.text, Path(*self.include_dirs[:1]))]
        quoted = quoted_files(" ".join(self.macros.values()))
        computed = False
        while pending:
            text, folder = pending.pop()
            text = strip_comments(text)
            found = includes(text)
            # `#include SOME_MACRO` may reach any file that is named in quotes.
            quoted += quoted_files(text)
            computed = computed or "" in found
            for include in [*filter(None, found), *(quoted if computed else ())]:
                for path in self._candidates_for(include, folder):
                    if path not in paths:
                        paths.append(path)
                        pending.append((_read_text(path), path.parent))
        return paths

    def _candidates_for(self, include: str, folder: Path) -> Iterator[Path]:
        """A name in quotes is found beside the file that includes it. Failing that, Intel's
        runtime tries the -I folders before the working directory, and other drivers after it.
        """
        name = include[1:-1]
        orders = [self.include_dirs, self.include_dirs[1:]]
        if include[0] == '"' and (folder / name).is_file():
            orders = [(str(folder),)]
        for order in orders:
            if path := next((p for each in order if (p := Path(each, name)).is_file()), None):
                yield path.resolve()

    @property
    def texts(self) -> tuple[str, ...]:
        """All that may hold OpenCL C, apart from linked units."""
        return self.text, *self.headers, *self.macros.values()

    @property
    def digest(self) -> str:
        """Names the code apart from its macros, which tuning may vary."""
        texts = map(comparable, (self.text, *self.headers))
        others = [*(unit.identity for unit in self.linked), *self.link_flags]
        return digest_of(self.name, sorted(self.flags), *texts, *others)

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


def _only_kernel(text: str, path: Path | str) -> str:
    names = kernel_names(text)
    if len(names) != 1:
        found = f"the kernels {', '.join(names)}" if names else "no `kernel void` in plain text"
        raise ProblemError(f"{path} has {found}. Name the one to use (--kernel NAME).")
    return names[0]
