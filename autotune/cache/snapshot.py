"""The cache as lookups last read it. It is read again once it has changed."""

import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from autotune.cache import store
from autotune.cache.answers import Answers
from autotune.cache.entry import Entry
from autotune.cache.store import DeviceCache
from autotune.device_names import lasting_name
from autotune.errors import StorageError
from autotune.kernel.code import Code
from autotune.opencl.devices import DeviceInfo
from autotune.space.limits import Limits

if TYPE_CHECKING:
    from autotune.kernel.groups import GroupUse

T = TypeVar("T")
_ByDigest = dict[str, DeviceCache]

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
    def __init__(self, library_folder: Path | None = None) -> None:
        """A library's own cache is read besides the user's, whose entries count as newer."""
        self._library_folder, self._folder = library_folder, Path()
        self._stamps: dict[str, object] = {}  # of the folder, and of each file that was read
        self._entries: dict[Path, _ByDigest] = {}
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
        folders = list(dict.fromkeys(filter(None, [self._library_folder, self._folder])))
        for folder in folders:
            self._watch(folder)
        own_paths = [f / DeviceCache(device.name, device.platform).file_name for f in folders]
        others = [path for f in folders for path in store.cache_files(f) if path not in own_paths]

        def caches(paths: Iterable[Path]) -> Iterator[DeviceCache]:
            for cache in filter(None, (self._file(path).get(digest) for path in paths)):
                yield cache._replace(
                    entries=[e for e in cache.entries if e.belongs_to(code.macros)]
                )

        def has_own(path: Path) -> bool:
            return any(cache.own_entries(device) for cache in caches([path]))

        # Once this device is tuned, others matter only for what they saw go wrong.
        def is_wanted(name: str, restricted: bool) -> bool:
            return restricted or not is_tuned or lasting_name(name) == lasting_name(device.name)

        is_tuned = any(map(has_own, own_paths))
        found = caches([*(p for p in others if store.mentions(p, digest, is_wanted)), *own_paths])
        own, known = store.sort_out(found, device)
        foreign = [entry for cache in known for entry in cache.entries]
        similar: Sequence[Entry] = ()
        if known and not own:
            from autotune.cache.similarity import most_similar  # milliseconds to import

            similar = most_similar(device, known)
        answers = Answers(own, foreign, code, device, subject.limits, similar)
        self._answers[subject.key] = answers
        return answers

    def _file(self, path: Path) -> _ByDigest:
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


def _read(path: Path, read: Callable[[Path], DeviceCache | None]) -> _ByDigest:
    by_digest = defaultdict(list)
    try:
        cache = read(path)
    except StorageError as error:
        warn_once(f"{error} Until then its kernels count as untuned.")
        return {}
    if not cache:
        return {}
    for entry in cache.entries:
        by_digest[entry.code].append(entry)
    return {digest: cache._replace(entries=entries) for digest, entries in by_digest.items()}
