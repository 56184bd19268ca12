"""Finds report files, and reads their bytes, with errors that name the file."""

import json
import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from autotune.errors import ReportError
from autotune.outputs import OutputKind, open_unpacked

MAX_BYTES = 256 * 2**20
SUFFIXES = (".csv", ".tsv", ".json")
COMPARISON_CSV = OutputKind("a comparison CSV", "record,problem,")
"""The file of `compare --csv`. It may lie among the reports without being one."""
PAGE = OutputKind("a page", r"\s*<!doctype html>.*<title>Work-group sizes</title>")

JsonObject = dict[str, Any]


@dataclass(frozen=True)
class ReportFile:
    """A file's text, for the formats to recognise and read."""

    name: str
    text: str
    size_names: Sequence[str] = ()
    """The tuning parameters that hold the local size, if the user has named them."""

    @property
    def is_json(self) -> bool:
        """Whether it begins as a JSON object does."""
        return re.match(r"\s*\{", self.text) is not None

    @cached_property
    def document(self) -> JsonObject:
        """The text as JSON, parsed once however many formats ask."""
        try:
            document: JsonObject = json.loads(self.text)
        except (ValueError, RecursionError) as error:
            raise ReportError(
                f"{self.name} is not valid JSON: {error}. Copy or write it again."
            ) from None
        return document


def find_reports(paths: Iterable[str | Path]) -> list[Path]:
    """Files in the order given, a folder's by name, and each file once."""
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        try:
            for file in _in_folder(path) if path.is_dir() else [path]:
                found.setdefault(file.resolve(), file)
        except OSError as error:
            raise _unreadable(path, error) from None
    return list(found.values())


def _in_folder(folder: Path) -> list[Path]:
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if file.name.lower().removesuffix(".gz").endswith(SUFFIXES)
        and not any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)
        and file.is_file()
        and not COMPARISON_CSV.matches(file)
    ]
    if not files:
        raise ReportError(
            f"The folder {folder} holds no {', '.join(SUFFIXES)} or gzipped reports. "
            "Write one with `autotune tune --csv`."
        )
    return files


def read_file(path: Path) -> ReportFile:
    """Read UTF-8 text, unpacking it if the name ends in `.gz`."""
    try:
        with open_unpacked(path) as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise _unreadable(path, error) from None
    if len(data) > MAX_BYTES:
        raise ReportError(
            f"{path} holds more than {MAX_BYTES >> 20} MiB, the limit for one report. Split it."
        )
    try:
        return ReportFile(str(path), data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise ReportError(
            f"{path} is not UTF-8 text (at byte {error.start}). Save it as CSV UTF-8; "
            "if it is gzipped, end its name in .gz."
        ) from None


def _unreadable(path: Path, error: Exception) -> ReportError:
    cause = getattr(error, "strerror", None) or error
    return ReportError(f"Cannot read {path}: {cause}. Check the name and the file.")
