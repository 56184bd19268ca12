"""The cache as lookups last read it. A file is read again once it has changed."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

from autotune.cache import store
from autotune.cache.answers import Answers
from autotune.cache.entry import Entry, belongs
from autotune.errors import StorageError
from autotune.opencl.devices import DeviceInfo
from autotune.space.limits import Limits

T = TypeVar("T")

_MAX_SUBJECTS = 256

_warned: set[str] = set()


class Subject(NamedTuple):
    """All that decides a kernel's answers."""

    digest: str
    macros: tuple[tuple[str, str], ...]
    device: DeviceInfo
    limits: Limits | None  # today's, if a build is at hand


class _File(NamedTuple):
    folder: Path
    path: Path
    stamp: object
    entries: dict[str, list[Entry]]  # by digest


class Snapshot:
    def __init__(self) -> None:
        self._files: dict[DeviceInfo, _File] = {}
        self._answers: dict[Subject, Answers] = {}

    def ask(self, subject: Subject, question: Callable[[Answers], T]) -> T:
        file = self._file(subject.device)
        try:
            return question(self._answers_of(subject, file))
        except ValueError as error:  # a list of sizes is parsed only now
            warn_once(str(store.damaged(file.path, error)))
            file.entries.clear()
            self._forget_answers()
            return question(self._answers_of(subject, file))

    def forget(self) -> None:
        self._forget_answers()
        self._files.clear()

    def _file(self, device: DeviceInfo) -> _File:
        folder, known = store.cache_dir(), self._files.get(device)
        if known and known.folder == folder and known.stamp == _stamp(known.path):
            return known
        if known:
            self._forget_answers()
        path = folder / store.DeviceCache(device.name, device.platform).file_name
        self._files[device] = _File(folder, path, _stamp(path), _read(path))
        return self._files[device]

    def _answers_of(self, subject: Subject, file: _File) -> Answers:
        if (answers := self._answers.get(subject)) is None:
            if len(self._answers) >= _MAX_SUBJECTS:
                self._forget_answers()
            macros = dict(subject.macros)
            entries = [e for e in file.entries.get(subject.digest, ()) if belongs(e, macros)]
            answers = Answers(entries, macros, subject.device, subject.limits)
            self._answers[subject] = answers
        return answers

    def _forget_answers(self) -> None:
        for answers in self._answers.values():
            for memo in answers.memos.values():  # kernel objects point straight at these
                memo.clear()
        self._answers.clear()


def warn_once(message: str) -> None:
    if message not in _warned:
        _warned.add(message)
        warnings.warn(message, RuntimeWarning, stacklevel=6)


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def _read(path: Path) -> dict[str, list[Entry]]:
    by_digest: dict[str, list[Entry]] = {}
    try:
        cache = store.read(path)
    except StorageError as error:
        warn_once(f"{error} Until then its kernels count as untuned.")
        return by_digest
    for entry in cache.entries if cache else ():
        by_digest.setdefault(entry.code, []).append(entry)
    return by_digest
