"""Which entries a new one replaces. Nothing that a run saw go wrong is ever dropped."""

from collections.abc import Iterable
from dataclasses import replace

from autotune.cache.entry import Entry, Variant
from autotune.cache.trust import covers


def join(stored: Iterable[Entry], new: Iterable[Entry], by_date: bool) -> list[Entry]:
    """Oldest first. Unless `by_date`, the new entries count as newer than all that are stored."""
    entries = [*stored, *new]
    if by_date:
        entries.sort(key=lambda entry: entry.tuned_at)
    places: dict[object, list[int]] = {}  # of the entries that are kept, by key
    for place, entry in enumerate(entries):
        rivals = places.setdefault(entry.key, [])
        for rival in list(rivals):
            if _replaces(entries[place], entries[rival]):
                entries[place] = _with_faults_of(entries[place], entries[rival])
                rivals.remove(rival)
        if (better := next((r for r in rivals if _replaces(entries[r], entry)), None)) is None:
            rivals.append(place)
        else:
            entries[better] = _with_faults_of(entries[better], entries[place])
    return [entries[place] for place in sorted(p for kept in places.values() for p in kept)]


def _replaces(entry: Entry, other: Entry) -> bool:
    """It knows all that the other does. A partial run never replaces a finished one."""
    if not other.fits(entry.traits) or (other.complete and not entry.complete):
        return False
    matter = other.kind == "group-aware" and other.arguments  # else any arguments are as good
    return (not matter or entry.arguments == other.arguments) and covers(entry, other)


def _with_faults_of(entry: Entry, other: Entry) -> Entry:
    if other.disputed or not other.went_wrong:  # a dispute is replaced only once it is explained
        return entry
    variants = {str(sorted(variant.macros.items())): variant for variant in entry.variants}
    for theirs in (variant for variant in other.variants if variant.wrong):
        name = str(sorted(theirs.macros.items()))
        variants[name] = variants.get(name, Variant(theirs.macros)).with_wrong(theirs.wrong_sizes)
    return replace(entry, variants=list(variants.values()), went_wrong=True, restricted=True)
