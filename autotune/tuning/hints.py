"""Sizes worth trying first, from what the cache knows of the same kernel."""

import contextlib

from autotune.cache import store
from autotune.cache.entry import Variant, belongs
from autotune.candidate import Candidate
from autotune.errors import StorageError
from autotune.kernel.code import Code
from autotune.opencl.devices import DeviceInfo
from autotune.sizes import Size, distance
from autotune.space.space import Space

_MOST = 4
_ENTRIES, _LEADERS = 20, 6


def hints(code: Code, device: DeviceInfo, global_size: Size, space: Space) -> list[Candidate]:
    """From each of the nearest entries, its best size that is legal here."""
    found: dict[Candidate, None] = {}
    for variant in _nearest_variants(code, device, global_size):
        with contextlib.suppress(ValueError):  # a damaged list of sizes
            indexes = (
                space.index(Candidate(s.local_size, variant.macros))
                for s in variant.seen[:_LEADERS]
            )
            if (index := next((index for index in indexes if index is not None), None)) is not None:
                found[space[index]] = None
    return list(found)[:_MOST]


def _nearest_variants(code: Code, device: DeviceInfo, global_size: Size) -> list[Variant]:
    """Their sizes are not parsed yet: a cache may hold thousands of entries."""
    digest, found = code.digest, []
    for path in store.cache_files():
        # A file that cannot be read only costs its hints; storing the result reports it.
        with contextlib.suppress(StorageError):
            cache = store.read(path)
            for entry in cache.entries if cache else ():
                alike = entry.code == digest and len(entry.global_size) == len(global_size)
                if alike and cache and belongs(entry, code.macros):
                    apart = distance(entry.global_size, global_size)
                    found.append((apart + (cache.device != device.name), entry.variants[0]))
    return [variant for _, variant in sorted(found, key=lambda pair: pair[0])[:_ENTRIES]]
