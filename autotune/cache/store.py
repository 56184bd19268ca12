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

from autotune.cache.entry import Entry, belongs
from autotune.errors import StorageError
from autotune.kernel.code import Code, digest_of
from autotune.sizes import Size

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
    if setting:
        return Path(setting).expanduser().absolute()
    import platformdirs  # milliseconds that importing the package should not cost

    return platformdirs.user_cache_path("opencl-autotune")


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
            for variant in entry.variants:
                variant.check()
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
            joined[entry.key] = _reconcile(old, entry, retuned=not newest_wins) if old else entry
        return joined.values()

    update(new, join, folder)


def distrust(device: DeviceCache, code: Code, global_size: Size, sizes: Sequence[Size]) -> None:
    """Sizes disagreed, so the kernel's stored entries may no longer stand for sizes never tried.

    One for the very same global size was checked on data that hid the difference, so it goes.
    """

    def concerned(entry: Entry) -> bool:
        # One that is restricted already was made knowing that sizes differ.
        return entry.code == code.digest and belongs(entry, code.macros) and not entry.restricted

    def restricted(entry: Entry) -> Entry:
        # A size stays right where it was seen to be; the mark keeps it from other global sizes.
        marks = [size for size in sizes if len(size) == len(entry.global_size)]
        variants = [replace(b, wrong=b.without(marks).wrong) for b in entry.variants]
        return replace(entry, variants=variants, restricted=True, default_wins=False)

    def revise(entries: Sequence[Entry]) -> list[Entry]:
        kept = [e for e in entries if not (concerned(e) and e.global_size == global_size)]
        return [restricted(entry) if concerned(entry) else entry for entry in kept]

    cache = read(cache_dir() / device.file_name)
    if cache and any(map(concerned, cache.entries)):
        update(device, revise)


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


def _reconcile(old: Entry, new: Entry, retuned: bool) -> Entry:
    """A partial run never replaces a finished one, and neither forgets a size that went wrong.

    Only tuning again, and seeing it right, clears a size.
    """
    keep, other = (old, new) if old.complete and not new.complete else (new, old)
    wrong: dict[str, set[Size]] = {}
    for entry in (old, new):
        for variant in entry.variants:
            known = wrong.setdefault(variant.name, set())
            if retuned and entry is new and keep is new:
                known -= {seen.local_size for seen in variant.seen}
            known |= variant.wrong_sizes
    for first, second in ((keep, other), (other, keep)):
        names = {variant.name for variant in first.variants}
        extra = [replace(b, right="") for b in second.variants if b.name not in names and b.wrong]
        variants = [variant.without(wrong[variant.name]) for variant in (*first.variants, *extra)]
        if any(variant.right for variant in variants):
            break
    else:  # each found all of the other's sizes wrong
        return new
    restricted = first.restricted or any(wrong.values())
    restricted |= second.restricted and not (retuned and first is new)
    variants.sort(key=lambda variant: not variant.right)
    return replace(
        first,
        variants=variants,
        restricted=restricted,
        default_wins=first.default_wins and not restricted,
    )


def _announce() -> None:
    for listener in on_change:
        listener()
