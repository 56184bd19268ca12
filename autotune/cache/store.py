"""The cache folder: one JSON file per device, replaced whole under a lock."""

import contextlib
import functools
import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from autotune.cache.entry import Entry
from autotune.code import digest_of
from autotune.errors import StorageError
from autotune.sizes import format_size

VERSION = 1
MAX_FILE_BYTES = 256 << 20
_LOCK_TIMEOUT_S = 60

on_change: list[Callable[[], None]] = []
_chosen: Path | None = None


class DeviceCache(NamedTuple):
    device: str
    platform: str
    entries: Sequence[Entry] = ()

    @property
    def file_name(self) -> str:
        readable = "-".join(re.findall("[a-z0-9]+", self.device.lower()))[:60] or "device"
        return f"{readable}-{digest_of(self.platform, self.device)[:8]}.json"


def use_cache(folder: str | os.PathLike[str] | None) -> None:
    """Look sizes up in this folder, and store them there. None goes back to the usual one."""
    global _chosen
    if folder is not None and not Path(folder).is_dir():
        raise StorageError(f"{folder} is not a folder. Name one that holds cache files.")
    _chosen = None if folder is None else Path(folder).absolute()
    _announce()


def cache_dir() -> Path:
    return _chosen or _usual_dir(os.environ.get("AUTOTUNE_CACHE_DIR"))


@functools.lru_cache(1)
def _usual_dir(setting: str | None) -> Path:
    import platformdirs  # by now pyopencl has loaded it; at import it would cost milliseconds

    return Path(setting or platformdirs.user_cache_dir("opencl-autotune")).expanduser().absolute()


def cache_files(place: Path | None = None) -> list[Path]:
    place = place or cache_dir()
    return [place] if place.is_file() else sorted(place.glob("*.json"))


def read(path: Path) -> DeviceCache | None:
    """None if there is no such file."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is over {MAX_FILE_BYTES >> 20} MB")
        data = json.loads(path.read_bytes())
        if data["version"] > VERSION:
            raise StorageError(
                f"{path} has format version {data['version']} and this release reads {VERSION}. "
                "It is left as it is. Upgrade opencl-autotune, or set another AUTOTUNE_CACHE_DIR."
            )
        entries = [Entry.from_json(entry) for entry in data["entries"]]
        return DeviceCache(str(data["device"]), str(data["platform"]), entries)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise StorageError(
            f"Cannot read {path}: {error.strerror}. Check its permissions."
        ) from None
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise damaged(path, error) from None


def damaged(path: Path, error: Exception) -> StorageError:
    return StorageError(
        f"{path} is damaged or is no cache file ({error!r:.100}). "
        "It is left as it is. Repair it, or move it away and tune again."
    )


def read_whole(path: Path) -> DeviceCache | None:
    """Also check every list of sizes, which `read` leaves until it is needed."""
    cache = read(path)
    try:
        for entry in cache.entries if cache else ():
            for build in entry.builds:
                build.check()
    except ValueError as error:
        raise damaged(path, error) from None
    return cache


def add(new: DeviceCache, newest_wins: bool = False, folder: Path | None = None) -> None:
    """Join entries to the device's file. By default they count as newer than what is there."""

    def join(entries: Sequence[Entry]) -> Iterable[Entry]:
        joined = {entry.key: entry for entry in entries}
        for entry in new.entries:
            old = joined.pop(entry.key, None)
            if old and newest_wins and old.tuned_at >= entry.tuned_at:
                old, entry = entry, old
            joined[entry.key] = _reconcile(old, entry) if old else entry
        return joined.values()

    update(new, join, folder)


def update(
    device: DeviceCache,
    change: Callable[[Sequence[Entry]], Iterable[Entry]],
    folder: Path | None = None,
) -> None:
    from filelock import FileLock, Timeout  # lookups need no lock, and must import quickly

    path = (folder or cache_dir()) / device.file_name
    draft = path.with_suffix(".draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock"), _LOCK_TIMEOUT_S):
            entries = change((read_whole(path) or device._replace(entries=())).entries)
            head = {"version": VERSION, "device": device.device, "platform": device.platform}
            lines = ",\n".join(json.dumps(entry.to_json()) for entry in entries)
            try:
                with draft.open("w") as file:
                    file.write(f'{json.dumps(head)[:-1]}, "entries": [\n{lines}\n]}}\n')
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(path)  # readers see the old file or the new one, never a part
            finally:
                with contextlib.suppress(OSError):
                    draft.unlink()
    except Timeout:
        raise StorageError(f"Another process keeps {path} locked. Stop it and try again.") from None
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror}. "
            "Free some space, or set AUTOTUNE_CACHE_DIR to a folder that can be written."
        ) from None
    _announce()


def _reconcile(old: Entry, new: Entry) -> Entry:
    """A partial run never replaces a finished one, and neither forgets a size that went wrong."""
    keep, other = (old, new) if old.complete and not new.complete else (new, old)
    builds = []
    for build in keep.builds:
        wrong = {s for b in other.builds if b.macros == build.macros for s in b.wrong_sizes}
        if keep is new:  # seen right just now
            wrong -= {seen.local_size for seen in build.seen}
        right = " ".join(str(seen) for seen in build.seen if seen.local_size not in wrong)
        listed = " ".join(map(format_size, sorted(wrong | build.wrong_sizes)))
        builds.append(replace(build, right=right, wrong=listed))
    if not builds[0].right:
        return new
    restricted = keep.restricted or any(build.wrong for build in builds)
    restricted |= other is new and other.restricted
    return replace(
        keep,
        builds=builds,
        restricted=restricted,
        default_wins=keep.default_wins and not restricted,
    )


def _announce() -> None:
    for listener in on_change:
        listener()
