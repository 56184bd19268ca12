"""Writes the files that users name, so that a slip of the hand destroys nothing."""

import errno
import gzip
import os
import re
import shutil
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path

from autotune.errors import ReportError
from autotune.worker import system

_START_BYTES = 1024


@dataclass(frozen=True)
class OutputKind:
    """A kind of file that we write. It replaces only its own kind, or an empty file."""

    description: str
    start: str  # a pattern for how every file of the kind begins

    def matches(self, path: Path) -> bool:
        """Whether the file can be read and is of this kind."""
        try:
            with open_unpacked(path) as file:
                start = file.read(_START_BYTES)
        except (OSError, EOFError, zlib.error):
            return False
        return re.match(self.start.encode(), start, re.DOTALL) is not None

    def check(self, path: Path | None) -> None:
        """Raise if the path holds anything else, or cannot be written. Call it before the work."""
        if not path:
            return
        try:
            is_taken = path.is_file() and path.stat().st_size
            _require_writable(path)
        except OSError as error:
            raise _unwritable(path, error) from None
        if is_taken and not self.matches(path):
            raise ReportError(
                f"{path} is not {self.description} of ours and would be overwritten. "
                "Name another file, or remove that one."
            )

    def write(self, path: Path, data: bytes) -> None:
        """Write it whole or not at all, gzipped if the name ends in `.gz`."""
        self.check(path)
        data = gzip.compress(data) if _is_gzip(path) else data
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.exists() and not path.is_file():  # a pipe or a terminal
                path.write_bytes(data)
            else:
                _replace(path.resolve(), data)
        except OSError as error:
            raise _unwritable(path, error) from None


def refuse_same_file(outputs: Iterable[Path | None], inputs: Iterable[Path] = ()) -> None:
    """Raise if an output is named twice, or is one of the inputs."""
    taken = [path.resolve() for path in inputs]
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise ReportError(f"{path} is named twice and would be overwritten. Name another file.")
        taken.append(path.resolve())


def open_unpacked(path: Path) -> BufferedIOBase:
    """For reading bytes, through gzip if the name ends in `.gz`."""
    return gzip.open(path) if _is_gzip(path) else path.open("rb")


def _require_writable(path: Path) -> None:
    nearest = next(each for each in (path.absolute(), *path.absolute().parents) if each.exists())
    if nearest != path.absolute() and not nearest.is_dir():
        raise OSError(errno.ENOTDIR, f"{nearest} is not a folder")
    if not os.access(nearest, os.W_OK):
        raise OSError(errno.EACCES, f"{nearest} is read-only")


def _unwritable(path: Path | None, error: OSError) -> ReportError:
    return ReportError(f"Cannot write {path}: {error.strerror}. Name another file.")


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_name(f".autotune-{os.urandom(8).hex()}.draft")
    try:
        draft.write_bytes(data)
        if path.exists():
            path.open("ab").close()  # renaming would replace a read-only file too
            shutil.copymode(path, draft)
        system.replace_file(draft, path)
    finally:
        draft.unlink(missing_ok=True)
