"""Which other device is most like this one, to borrow its sizes."""

import difflib
import math
from collections.abc import Iterable, Sequence

from autotune.cache.entry import Entry
from autotune.cache.store import DeviceCache
from autotune.opencl.devices import DeviceInfo


def most_similar(device: DeviceInfo, others: Iterable[DeviceCache]) -> Sequence[Entry]:
    """The entries of a device of the same type: on the same platform if there is one, and then by
    its name and its number of compute units.
    """

    def unlikeness(other: DeviceCache) -> tuple[bool, float]:
        name = difflib.SequenceMatcher(None, device.name, other.device).ratio()
        units = other.entries[-1].traits["compute_units"] / device.compute_units
        return other.platform != device.platform, abs(math.log2(units)) / 4 - name

    def is_lent(entry: Entry) -> bool:
        units = entry.traits.get("compute_units")
        is_alike = entry.traits.get("type") == device.type and isinstance(units, int) and units > 0
        return is_alike and not entry.chosen

    alike = [other._replace(entries=list(filter(is_lent, other.entries))) for other in others]
    alike = [other for other in alike if other.entries]
    return min(alike, key=unlikeness).entries if alike else ()
