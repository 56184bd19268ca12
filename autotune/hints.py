"""Sizes worth trying first, from what the cache knows of the same kernel."""

import contextlib
from collections.abc import Iterator

from autotune.cache import store
from autotune.cache.entry import belongs
from autotune.candidate import Candidate
from autotune.code import Code
from autotune.errors import StorageError
from autotune.opencl.devices import DeviceInfo
from autotune.sizes import Size, distance
from autotune.space import Space

_MOST = 4
_LEADERS = 6


def hints(code: Code, device: DeviceInfo, global_size: Size, space: Space) -> list[Candidate]:
    """From each of the nearest entries, its best size that is legal here."""
    found: dict[Candidate, None] = {}
    for _, leaders in sorted(_leaders(code, device, global_size), key=lambda pair: pair[0])[:20]:
        indexes = (space.index(candidate) for candidate in leaders)
        if (index := next((index for index in indexes if index is not None), None)) is not None:
            found[space[index]] = None
    return list(found)[:_MOST]


def _leaders(
    code: Code, device: DeviceInfo, global_size: Size
) -> Iterator[tuple[float, Iterator[Candidate]]]:
    digest = code.digest
    for path in store.cache_files():
        # A file that cannot be read only costs its hints; storing the result reports it.
        with contextlib.suppress(StorageError, ValueError):
            cache = store.read(path)
            for entry in cache.entries if cache else ():
                alike = entry.code == digest and len(entry.global_size) == len(global_size)
                if alike and cache and belongs(entry, code.macros):
                    apart = distance(entry.global_size, global_size)
                    build = entry.builds[0]
                    leaders = [Candidate(s.local_size, build.macros) for s in build.seen[:_LEADERS]]
                    yield apart + (cache.device != device.name), iter(leaders)
