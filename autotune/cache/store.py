"""The cache folder: one JSON file per device, replaced whole under a lock."""

import contextlib
import functools
import json
import os
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from autotune.cache.entry import Entry, traits_of
from autotune.cache.joining import join
from autotune.cache.migration import VERSION, read_entry
from autotune.device_names import lasting_name
from autotune.errors import StorageError
from autotune.kernel.code import digest_of
from autotune.opencl.devices import DeviceInfo
from autotune.worker import system

MAX_FILE_BYTES = 256 << 20
_LOCK_TIMEOUT_S = 60

on_change: list[Callable[[], None]] = []
_chosen: Path | None = None


class DeviceCache(NamedTuple):
    device: str
    platform: str
    entries: Sequence[Entry] = ()

    def own_entries(self, device: DeviceInfo) -> list[Entry]:
        """Those that were made on this very kind of device, under any driver."""
        if (self.platform, lasting_name(self.device)) != (
            device.platform,
            lasting_name(device.name),
        ):
            return []
        traits = traits_of(device)
        return [entry for entry in self.entries if entry.fits(traits)]

    @property
    def file_name(self) -> str:
        readable = "-".join(re.findall("[a-z0-9]+", self.device.lower()))[:60] or "device"
        return f"{readable}-{digest_of(self.platform, self.device)[:8]}.json"


def sort_out(
    caches: Iterable[DeviceCache], device: DeviceInfo
) -> tuple[list[Entry], list[DeviceCache]]:
    """The device's own entries, in the order given, and the rest."""
    own, others = [], []
    for cache in caches:
        own += (ours := cache.own_entries(device))
        ids = set(map(id, ours))
        if rest := [entry for entry in cache.entries if id(entry) not in ids]:
            others.append(cache._replace(entries=rest))
    return own, others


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
            raise StorageError(
                f"{path} is over {MAX_FILE_BYTES >> 20} MB. It is left as it is. Move it away."
            )
        data = json.loads(system.read_file(path))
        if data["version"] > VERSION:
            raise StorageError(
                f"{path} has format version {data['version']} and this release reads {VERSION}. "
                "It is left as it is. Upgrade opencl-autotune, or set another AUTOTUNE_CACHE_DIR."
            )
        entries = [read_entry(entry, data["version"]) for entry in data["entries"]]
        return DeviceCache(str(data["device"]), str(data["platform"]), entries)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise StorageError(
            f"Cannot read {path}: {error.strerror}. Check its permissions."
        ) from None
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise _damaged(path, error) from None


class Damaged(StorageError):
    """The file is no cache of any release."""


def _damaged(path: Path, error: Exception) -> StorageError:
    return Damaged(
        f"{path} is damaged or is no cache file ({error!r:.100}). "
        "It is left as it is. Repair it, or tune again, which sets it aside."
    )


def read_whole(path: Path) -> DeviceCache | None:
    """Also check every list of sizes, which `read` leaves until it is needed."""
    cache = read(path)
    try:
        for entry in cache.entries if cache else ():
            entry.check()
    except ValueError as error:
        raise _damaged(path, error) from None
    return cache


def mentions(path: Path, digest: str, wanted: Callable[[str, bool], bool]) -> bool:
    """Whether the file is worth parsing for this code.

    `wanted` is given its device's name, and whether it has any `restricted` entry.
    """
    try:
        text = path.read_bytes() if path.stat().st_size <= MAX_FILE_BYTES else b""
        if digest.encode() not in text:
            return False
        name = re.search(rb'"device"\s*:\s*("(?:[^"\\]|\\.)*")', text)
        restricted = re.search(rb'"restricted"\s*:\s*true', text) is not None
        return not name or wanted(json.loads(name[1]), restricted)
    except (OSError, ValueError):
        return True  # reading it will say why


def add(new: DeviceCache, by_date: bool = False, folder: Path | None = None) -> None:
    """Join entries to the device's file. Unless `by_date`, they count as newer than all there."""
    update(new, lambda stored: join(stored, new.entries, by_date), folder)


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
            entries = change(_read_or_set_aside(path))
            head = {"version": VERSION, "device": device.device, "platform": device.platform}
            lines = ",\n".join(json.dumps(entry.to_json()) for entry in entries)
            try:
                with draft.open("w") as file:
                    file.write(f'{json.dumps(head)[:-1]}, "entries": [\n{lines}\n]}}\n')
                    file.flush()
                    os.fsync(file.fileno())
                system.replace_file(draft, path)  # readers see the old or the new, never a part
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


def _read_or_set_aside(path: Path) -> Sequence[Entry]:
    try:
        return cache.entries if (cache := read_whole(path)) else ()
    except Damaged:
        aside = path.with_suffix(f".damaged-{os.urandom(4).hex()}")
        system.replace_file(path, aside)
        message = f"{path} was damaged, and is now {aside.name}. Its kernels need tuning again."
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        return ()


def journals_dir() -> Path:
    return cache_dir() / "journals"


def _announce() -> None:
    for listener in on_change:
        listener()
