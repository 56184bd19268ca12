"""What a kernel is made of: its source, headers and options, and the digest that names them."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyopencl as cl

from autotune.errors import ProblemError

MAX_SOURCE_BYTES = 64 << 20

ATTRIBUTE = r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)"

Macros = Mapping[str, str]

_PYOPENCL_HEADERS = str(Path(cl.__file__).parent / "cl")
# Added by pyopencl or by the tuner; they do not change the code that runs.
_NEUTRAL = {"-cl-kernel-arg-info", "PYOPENCL_USING_OCLGRIND"}
_INCLUDE = re.compile(r'#[ \t]*include\b[ \t]*(?:["<]([^">\n]+)[">])?')
_QUOTED = re.compile(r'["<]([\w./ -]+\.\w+)[">]')
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_OPTION = re.compile(r'(?:"[^"]*"|\S)+')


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
        path = Path(self.path).absolute()
        code = Code.of(read_text(path), self.options, path.parent)
        return replace(code, name=self.name or _only_kernel(code.text, path), file=path.name)


@dataclass(frozen=True)
class Code:
    """All that a build needs, free of the working directory."""

    text: str
    headers: tuple[str, ...]  # the text of everything that it includes
    include_dirs: tuple[str, ...]
    flags: tuple[str, ...]
    macros: Macros
    name: str = ""
    file: str = ""

    @classmethod
    def of(cls, text: str, options: Sequence[str], folder: Path | None = None) -> "Code":
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        forced = os.environ.get("PYOPENCL_BUILD_OPTIONS", "").split()
        dirs, flags, macros = _sort_options([*options, *forced])
        if not _INCLUDE.search(text):
            return cls(text, (), (), flags, macros)
        dirs = [*([str(folder)] if folder else []), *dirs, _PYOPENCL_HEADERS, "."]
        found = tuple(dict.fromkeys(str(Path(d).absolute()) for d in dirs if Path(d).is_dir()))
        return cls(text, (), found, flags, macros).reread()

    def reread(self) -> "Code":
        """The same code with its headers as they are on disk now."""
        return replace(self, headers=tuple(map(read_text, self.header_paths())))

    def header_paths(self) -> list[Path]:
        """Every file that an `#include` may reach, whatever `#if` stands around it."""
        paths: list[Path] = []
        pending: list[tuple[str, Path | None]] = [(self.text, None)]
        quoted = _QUOTED.findall(" ".join(self.macros.values()))
        computed = False
        while pending:
            text, folder = pending.pop()
            text = strip_comments(text)
            names = _INCLUDE.findall(text)
            # `#include SOME_MACRO` may reach any file that is named in quotes.
            quoted += _QUOTED.findall(text)
            computed = computed or "" in names
            for name in [*filter(None, names), *(quoted if computed else ())]:
                places = [str(folder), *self.include_dirs] if folder else self.include_dirs
                path = next((p for d in places if (p := Path(d, name)).is_file()), None)
                if path and (path := path.resolve()) not in paths:
                    paths.append(path)
                    pending.append((read_text(path), path.parent))
        return paths

    @property
    def digest(self) -> str:
        """Names the code apart from its macros, which tuning may vary."""
        texts = map(_comparable, (self.text, *self.headers))
        return digest_of(self.name, sorted(self.flags), *texts)

    @property
    def identity(self) -> tuple[str, tuple[tuple[str, str], ...]]:
        return self.digest, tuple(sorted(self.macros.items()))

    def mentions(self, pattern: str) -> bool:
        texts = (self.text, *self.headers, *self.macros.values())
        return any(re.search(pattern, strip_comments(text)) for text in texts)


def digest_of(*parts: object) -> str:
    import hashlib  # milliseconds that importing the package should not cost

    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_SOURCE_BYTES:
            raise ProblemError(f"{path} is over {MAX_SOURCE_BYTES >> 20} MB. Name a source file.")
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise ProblemError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def strip_comments(text: str) -> str:
    """Blank out comments, leaving everything else at its position."""
    return _COMMENT_OR_STRING.sub(lambda m: m[0] if m[0][0] == '"' else " " * len(m[0]), text)


def _comparable(text: str) -> str:
    """Accents in comments depend on how a program decoded the file, so they do not count."""
    if not text.isascii():
        text = _COMMENT_OR_STRING.sub(
            lambda m: m[0] if m[0][0] == '"' else m[0].encode("ascii", "ignore").decode(), text
        )
    return text.strip()


def _only_kernel(text: str, path: Path) -> str:
    bare = re.sub(ATTRIBUTE, " ", strip_comments(text))
    names = list(dict.fromkeys(re.findall(r"\b(?:__)?kernel\s+void\s+(\w+)", bare)))
    if len(names) != 1:
        found = f"the kernels {', '.join(names)}" if names else "no `kernel void` in plain text"
        raise ProblemError(f"{path} has {found}. Name the one to use (--kernel NAME).")
    return str(names[0])


def _words(options: Sequence[str]) -> Iterator[str]:
    """pyopencl joins options with spaces, so one item may hold several; a folder stays whole."""
    previous = ""
    for option in options:
        folder = option if previous == "-I" else option[2:].strip() if option[:2] == "-I" else ""
        yield from [option] if folder and Path(folder).is_dir() else _OPTION.findall(option)
        previous = option


def _sort_options(options: Sequence[str]) -> tuple[list[str], tuple[str, ...], dict[str, str]]:
    dirs, flags, macros = [], [], {}
    words = _words(options)
    for word in words:
        if word[:2] not in ("-I", "-D"):
            flags.append(word)
            continue
        value = word[2:].strip() or next(words, "")
        if word[1] == "I":
            dirs.append(value.strip('"'))
        else:
            name, equals, body = value.partition("=")
            macros[name] = body if equals else "1"
    return (
        dirs,
        tuple(flag for flag in flags if flag not in _NEUTRAL),
        {name: body for name, body in macros.items() if name not in _NEUTRAL},
    )
