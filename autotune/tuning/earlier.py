"""What the cache already knows of the kernel: sizes worth trying first, and sizes to distrust."""

import contextlib
from functools import cached_property

from autotune.cache import store
from autotune.cache.entry import Entry
from autotune.cache.joining import join
from autotune.cache.trust import Evidence
from autotune.candidate import Candidate
from autotune.errors import StorageError
from autotune.kernel.code import Macros
from autotune.sizes import distance, format_size
from autotune.tuning.listing import Listing

_MOST_HINTS = 4
_ENTRIES, _LEADERS = 20, 6


class EarlierRuns:
    def __init__(self, listing: Listing) -> None:
        self._listing, self._global_size = listing, listing.problem.global_size
        code, device = listing.session.code, listing.session.device
        found, digest = [], code.digest
        for path in store.cache_files():
            # A file that cannot be read is left out; storing the result reports it.
            with contextlib.suppress(StorageError, ValueError):
                if cache := store.read(path):
                    alike = [
                        e for e in cache.entries if e.code == digest and e.belongs_to(code.macros)
                    ]
                    for entry in (entry for entry in alike if entry.went_wrong):
                        entry.check()
                    found.append(cache._replace(entries=alike))
        self._own, others = store.sort_out(found, device)
        self._foreign = [entry for cache in others for entry in cache.entries]
        self.went_wrong = any(entry.went_wrong for entry in (*self._own, *self._foreign))

    def hints(self) -> list[Candidate]:
        """From each of the nearest entries, its best size that is legal here."""
        ranked = [(self._distance(e), e) for e in self._own if self._is_alike(e)]
        ranked += [(self._distance(e) + 1, e) for e in self._foreign if self._is_alike(e)]
        ranked.sort(key=lambda pair: pair[0])
        found: dict[Candidate, None] = {}
        for _, entry in ranked[:_ENTRIES]:
            with contextlib.suppress(ValueError):  # a damaged list of sizes
                found |= dict.fromkeys(self._leaders(entry)[:1])
        return list(found)[:_MOST_HINTS]

    def loose_ends(self) -> list[Candidate]:
        """What runs that went wrong at this global size left: their disputes and their leaders."""
        found = []
        for entry in (*self._own, *self._foreign):
            if entry.went_wrong and entry.global_size == self._global_size:
                found += [
                    Candidate(size, entry.variants[0].macros) for size in entry.disputed_sizes
                ]
                found += self._leaders(entry)
        return found

    def accepts(self, arguments: str, candidate: Candidate) -> bool:
        """False if lookups would not hand it out, however it does in this run."""
        if not self.went_wrong:
            return True
        if candidate.is_default:  # the driver may choose a size that went wrong
            return False
        evidence = self._evidence(self._own, self._listing.problem.macros_for(candidate))
        return evidence.accepts(candidate.local_size, self._global_size, arguments)

    @cached_property
    def evidence(self) -> Evidence:
        """For the kernel as it is built, with no macros of tuning's."""
        return self._evidence(self._own, {})

    def advice(self, entry: Entry) -> str:
        """Where lookups will not give this run's winner, what they give instead."""
        best = entry.variants[0]
        if size := self.evidence.chosen(self._global_size):
            return (
                f"Lookups give {format_size(size)} here, which was set by hand. To end that, run "
                f"`autotune cache remove {entry.kernel}` and tune again."
            )
        if not (self.went_wrong and best.right):
            return ""
        evidence = self._evidence(join(self._own, [entry], by_date=False), best.macros)
        size = next((seen.local_size for _, seen in evidence.tuned(self._global_size)), None)
        if size == best.seen[0].local_size:
            return ""
        return (
            f"Earlier runs saw sizes go wrong that this one did not, so lookups give "
            f"{format_size(size) if size else 'no size'} here. If those runs were at fault, run "
            f"`autotune cache remove {entry.kernel}` and tune again."
        )

    def _evidence(self, own: list[Entry], macros: Macros) -> Evidence:
        return Evidence(own, self._foreign, {**self._listing.session.code.macros, **macros})

    def _leaders(self, entry: Entry) -> list[Candidate]:
        space, best = self._listing.space, entry.variants[0]
        indexes = (space.index(Candidate(s.local_size, best.macros)) for s in best.seen[:_LEADERS])
        return [space[index] for index in indexes if index is not None]

    def _is_alike(self, entry: Entry) -> bool:
        return len(entry.global_size) == len(self._global_size)

    def _distance(self, entry: Entry) -> float:
        return distance(entry.global_size, self._global_size)
