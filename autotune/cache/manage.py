"""Listing, removing and merging entries."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from autotune.cache import binaries, store
from autotune.cache.entry import Entry
from autotune.cache.store import DeviceCache
from autotune.cache.trust import Evidence
from autotune.device_names import is_called, with_board
from autotune.errors import ProblemError, StorageError
from autotune.sizes import Size, divides


def read_all() -> tuple[list[DeviceCache], list[StorageError]]:
    """A damaged file gives an error, and hides no other."""
    caches, errors = [], []
    for path in store.cache_files():
        try:
            caches.append(store.read_whole(path))
        except StorageError as error:
            errors.append(error)
    return [cache for cache in caches if cache], errors


def describe(caches: Sequence[DeviceCache]) -> Iterator[dict[str, Any]]:
    """The rows of `cache list`: each entry, with its best size that is still trusted."""
    by_kernel: dict[str, list[tuple[DeviceCache, Entry]]] = defaultdict(list)
    for cache in caches:
        for entry in cache.entries:
            by_kernel[entry.code].append((cache, entry))
    for cache in caches:
        known: dict[object, Evidence] = {}
        for entry in cache.entries:
            macros = {**entry.macros, **entry.variants[0].macros}
            if (key := (entry.code, *macros.items(), *entry.traits.items())) not in known:
                alike = [pair for pair in by_kernel[entry.code] if pair[1].belongs_to(macros)]
                own = [e for home, e in alike if home is cache and e.fits(entry.traits)]
                own_ids = set(map(id, own))
                known[key] = Evidence(own, [e for _, e in alike if id(e) not in own_ids], macros)
            yield _row(cache, entry, known[key])


def _row(cache: DeviceCache, entry: Entry, evidence: Evidence) -> dict[str, Any]:
    best = next((seen for run, seen in evidence.tuned(entry.global_size) if run is entry), None)
    local_size, time_us = best[:2] if best else (None, None)
    if entry.launches_default and evidence.default_won(entry, entry.driver):
        local_size, time_us = None, entry.default_us
    if entry.chosen:
        local_size = evidence.chosen(entry.global_size)
    launch_size = best.launch_size if best else None
    return {
        "device": cache.device,
        "board": entry.traits.get("board", ""),
        "compute_units": entry.traits.get("compute_units"),
        "kernel": entry.kernel,
        "id": entry.id,
        "kind": entry.kind,
        "global_size": entry.global_size,
        "safe": bool(best or local_size),
        "local_size": local_size,
        "split": bool(local_size and not divides(local_size, launch_size or entry.global_size)),
        "manual": bool(entry.chosen),
        "macros": entry.variants[0].macros,
        "time_us": time_us,
        "driver": entry.driver,
        "complete": entry.complete,
        "restricted": entry.restricted,
        "wrong": sorted(entry.wrong_sizes),
        "disputed": sorted(entry.disputed_sizes),
        "tuned_at": entry.tuned_at,
    }


def remove(
    caches: Sequence[DeviceCache], names: Sequence[str], device: str, global_size: Size | None
) -> int:
    """The entries of these kernels, or of all if none is named. Returns how many."""

    def is_doomed(cache: DeviceCache, entry: Entry) -> bool:
        name = with_board(cache.device, entry.traits.get("board", ""))
        return (
            entry.is_among(names)
            and global_size in (None, entry.global_size)
            and is_called(device, name, entry.traits.get("compute_units"))
        )

    def spared(cache: DeviceCache, entries: Sequence[Entry]) -> list[Entry]:
        return [entry for entry in entries if not is_doomed(cache, entry)]

    count = 0
    for cache in caches:
        if found := sum(is_doomed(cache, entry) for entry in cache.entries):
            store.update(cache, partial(spared, cache))
            count += found
    if not (names or device or global_size):
        for folder in (binaries.folder(), store.journals_dir()):
            shutil.rmtree(folder, ignore_errors=True)
    if (names or device or global_size) and not count:
        raise ProblemError("No entry matches. See `autotune cache list`.")
    return count


def merge(sources: Sequence[Path], into: Path | None) -> int:
    """Join cache folders or files to another, or to the one in use. Returns how many entries."""
    if empty := [source for source in sources if not store.cache_files(source)]:
        raise StorageError(
            f"{empty[0]} holds no cache file. Name a cache folder or one of its files."
        )
    # All are read before any is written, so that a bad one changes nothing.
    caches = [store.read_whole(path) for source in sources for path in store.cache_files(source)]
    for cache in filter(None, caches):
        store.add(cache, by_date=True, folder=into)
    return sum(len(cache.entries) for cache in caches if cache)
