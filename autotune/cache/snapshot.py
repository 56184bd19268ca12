"""The cache as lookups last read it. It is read again once it has changed."""

import os
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from autotune.cache import store
from autotune.cache.answers import Answers
from autotune.cache.entry import Entry
from autotune.errors import StorageError
from autotune.kernel.code import Code
from autotune.opencl.devices import DeviceInfo
from autotune.space.limits import Limits

if TYPE_CHECKING:
    from autotune.kernel.groups import GroupUse

T = TypeVar("T")

_MAX_SUBJECTS = 256

_warned: set[str] = set()


class Subject:
    """All that decides a kernel's answers. `limits` are today's, if a build is at hand."""

    def __init__(self, code: Code, device: DeviceInfo, limits: Limits | None) -> None:
        self.code, self.device, self.limits = code, device, limits
        self.identity = code.identity
        self.key = ascii((self.identity, device, limits))  # text remembers its hash

    @cached_property
    def group_use(self) -> "GroupUse":
        from autotune.kernel.groups import analyse  # lookups do not need it

        return analyse(self.code)


class Snapshot:
    def __init__(self) -> None:
        self._folder = Path()
        self._stamps: dict[str, object] = {}  # of the folder, and of each file that was read
        self._entries: dict[Path, dict[str, list[Entry]]] = {}  # by file and digest
        self._answers: dict[str, Answers] = {}

    def ask(self, subject: Subject, question: Callable[[Answers], T]) -> T:
        stamps = self._stamps
        if store.cache_dir() is not self._folder or [*map(_stamp, stamps)] != [*stamps.values()]:
            self.forget()
        try:
            return question(self._answers.get(subject.key) or self._make_answers(subject))
        except ValueError:  # a list of sizes is parsed only now
            self._forget_answers()
            self._entries = {path: _read(path, store.read_whole) for path in self._entries}
            return question(self._make_answers(subject))

    def forget(self) -> None:
        self._forget_answers()
        self._entries.clear()
        self._stamps.clear()

    def _make_answers(self, subject: Subject) -> Answers:
        if len(self._answers) >= _MAX_SUBJECTS:
            self._forget_answers()
        code, device, digest = subject.code, subject.device, subject.identity[0]
        self._folder = store.cache_dir()
        self._watch(self._folder)
        own = self._folder / store.DeviceCache(device.name, device.platform).file_name
        others = [path for path in store.cache_files() if path != own]
        foreign = [path for path in others if store.may_restrict(path, digest)]

        def entries(*paths: Path) -> list[Entry]:
            found = (entry for path in paths for entry in self._file(path).get(digest, ()))
            return [entry for entry in found if entry.belongs_to(code.macros)]

        answers = Answers(entries(own), entries(*foreign), code, device, subject.limits)
        self._answers[subject.key] = answers
        return answers

    def _file(self, path: Path) -> dict[str, list[Entry]]:
        if path not in self._entries:
            self._watch(path)
            self._entries[path] = _read(path, store.read)
        return self._entries[path]

    def _watch(self, path: Path) -> None:
        self._stamps.setdefault(str(path), _stamp(str(path)))

    def _forget_answers(self) -> None:
        for answers in self._answers.values():
            for memo in answers.memos.values():  # kernel objects point straight at these
                memo.clear()
        self._answers.clear()


def warn_once(message: str) -> None:
    if message not in _warned:
        _warned.add(message)
        warnings.warn(message, RuntimeWarning, stacklevel=6)


def _stamp(path: str) -> object:
    try:
        status = os.stat(path)  # noqa: PTH116 (on every new question, where a Path costs more)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def _read(path: Path, read: Callable[[Path], store.DeviceCache | None]) -> dict[str, list[Entry]]:
    by_digest = defaultdict(list)
    try:
        cache = read(path)
    except StorageError as error:
        warn_once(f"{error} Until then its kernels count as untuned.")
        return {}
    for entry in cache.entries if cache else ():
        by_digest[entry.code].append(entry)
    return by_digest
