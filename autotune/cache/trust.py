"""What the evidence allows as an answer. Lookups, `run`, the C header and tuning only ask here.

A blind kernel cannot tell one local size from another, so any legal size is right for it. A
group-aware kernel gets only what was seen to work. docs/trust.md gives the rules in words.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from autotune.cache.entry import Entry, Seen, Variant
from autotune.errors import NoSafeSizeError
from autotune.kernel.code import Macros
from autotune.sizes import Size, are_near, divides, format_size

Pair = tuple[Entry, Variant]

_RUNS_FOR_EXTREMES = 8  # the newest


class Portable(NamedTuple):
    """A size that may be used at global sizes other than the one it was checked at."""

    seen: Seen
    one_group: tuple[bool, ...]  # the axes that must hold a single group, as they did then
    may_pad: bool


class Evidence:
    """All that the cache knows of one build of a kernel."""

    def __init__(
        self,
        own: Sequence[Entry],
        foreign: Sequence[Entry],
        macros: Macros,
        source_is_blind: Callable[[], bool] = lambda: False,
    ) -> None:
        """Entries come oldest first. Those of other devices, `foreign`, can only speak against a
        size. `source_is_blind` is asked about entries that do not record the kernel's kind.
        """
        self._own, self._foreign, self._macros = own, foreign, macros
        self._source_is_blind = source_is_blind
        self.pairs = [pair for pair in self._pairs(reversed(own)) if pair[1].right]  # newest first
        self._objectors = [entry for entry in (*own, *foreign) if entry.went_wrong]
        self._wrong = {size for _, v in self._pairs(self._objectors) for size in v.wrong_sizes}
        self._chosen = {entry.global_size: entry.chosen_size for entry in own if entry.chosen}
        self.prefers_checked = any(entry.restricted for entry in own) or self.group_aware

    @cached_property
    def group_aware(self) -> bool:
        """False too for a kernel of which nothing is known: its program is left to itself."""
        kinds = {entry.kind for entry in self._own}
        kinds |= {entry.kind for entry in self._foreign if entry.restricted}
        if self._objectors or "group-aware" in kinds:
            return True
        return "unknown" in kinds and not self._source_is_blind()

    def was_tuned(self, global_size: Size) -> bool:
        return global_size in self._pairs_at

    def chosen(self, global_size: Size) -> Size | None:
        """The size that the user set by hand, and so vouches for, unless a run saw it go wrong."""
        size = self._chosen.get(global_size)
        return size if size and not (self.is_wrong(size) or self.needs_more_than_a_size) else None

    @cached_property
    def needs_more_than_a_size(self) -> bool:
        """It was tuned with macros or a grid, without which a local size means nothing."""
        return any(entry.grid or entry.variants[0].macros for entry in self._own)

    def is_wrong(self, size: Size) -> bool:
        return size in self._wrong

    @cached_property
    def allows_split(self) -> bool:
        return not self.group_aware and any(entry.kind == "splittable" for entry in self._own)

    def tried_split(self, global_size: Size) -> bool:
        runs = self._pairs_at.get(global_size, ())
        seen = (each for _, variant in runs for each in variant.seen if not each.launch_size)
        return not all(divides(each.local_size, global_size) for each in seen)

    def tuned(self, global_size: Size) -> Iterator[tuple[Entry, Seen]]:
        """The sizes checked at this very global size that nothing speaks against, best first."""
        objectors = [entry for entry in self._objectors if entry.global_size == global_size]
        for entry, variant in self._pairs_at.get(global_size, ()):
            yield from ((entry, seen) for seen in self._unopposed(entry, variant, objectors))

    def portable(self, entry: Entry, variant: Variant) -> list[Portable]:
        """Those of a run's sizes that may be used at other global sizes."""
        axes = len(entry.global_size)
        if entry.grid:
            return []
        if not self.group_aware:
            return [Portable(seen, (False,) * axes, True) for seen in variant.seen]
        if not entry.arguments:  # of version 1, which checked no varied data and no local memory
            return []
        objectors = [other for other in self._objectors if len(other.global_size) == axes]
        found = []
        for seen in self._unopposed(entry, variant, objectors):
            # Along an axis with one group, a kernel may be right by accident.
            sides = zip(seen.local_size, entry.global_size, strict=True)
            one_group = tuple(side >= whole for side, whole in sides)
            if not all(one_group) and seen.local_size not in self._disputed:
                found.append(Portable(seen, one_group, may_pad=seen.launch_size is not None))
        return found

    def accepts(self, size: Size, global_size: Size, arguments: str) -> bool:
        """Could this size be handed out, once a run with these arguments has seen it right?"""
        objectors = [other for other in self._objectors if other.global_size == global_size]
        harder = [o for o in objectors if not o.disputed and o.arguments not in (arguments, "")]
        return size not in self._wrong and all(size in self._right_in(other) for other in harder)

    def default_won(self, entry: Entry, driver: str) -> bool:
        """The driver's choice is the answer at this entry's global size, on this driver."""
        if not entry.default_wins or self._objectors or any(e.restricted for e in self._own):
            return False
        return entry.driver == driver or not self.group_aware

    def allows_default(self, legal: Sequence[Size]) -> bool:
        """May the driver choose, at a global size for which these are the legal sizes?"""
        if not self.group_aware:
            return True
        if any(entry.restricted or entry.follows_size for entry in (*self._own, *self._foreign)):
            return False
        # Extremes say nothing of a size that must suit a scalar, such as a tile's width.
        runs = (pair for pair in self.pairs[:_RUNS_FOR_EXTREMES] if not pair[0].free_integers)
        checked = ([p.seen.local_size for p in self.portable(*pair)] for pair in runs)
        return any(_are_extremes(sizes, legal) for sizes in checked)

    def allows_required(self, size: Size, global_size: Size) -> bool:
        """A kernel's required size is the only one that runs, so it needs only a clean record."""
        return size not in self._wrong | self._disputed and not self.is_disputed(global_size)

    def objection_to_change(
        self, entry: Entry | None, passed: Size | None, arguments: str, comparison: str = ""
    ) -> str:
        """Why this run's sizes may not replace the one that a program passes; empty if they may.

        The program does not know of it, so all of a group-aware kernel's output must have matched
        the default launch's, or else by the very `comparison` that the program asked for.
        """
        if not self.group_aware:
            return ""
        if self._objectors:
            return "some sizes went wrong"
        if passed:
            return "group-aware, and the program passes its own size"
        if not entry:
            return "group-aware, and no size was checked for this global size"
        if entry.follows_size or entry.comparison not in ("", comparison) or not entry.default_us:
            return "group-aware, and not compared whole with the default launch"
        return "" if entry.arguments == arguments else "group-aware, and tuned with other scalars"

    def keeps_bits(
        self, sizes: Sequence[Size | None], comparison: str, run: Pair | None = None
    ) -> bool:
        """Do these launches give the very same bits, or pass the program's own `comparison`?

        `run` is one at their global size.
        """

        def other_bits(entry: Entry) -> set[str]:
            return (
                set()
                if comparison and entry.comparison == comparison
                else {*entry.other_bits.split()}
            )

        if run and run[0].arguments and all(run[0].time_us(size, run[1]) for size in sizes):
            return not {*map(format_size, sizes)} & other_bits(run[0])
        compared = [entry for entry in self._own if entry.arguments]  # version 1 did not
        return bool(compared) and not any(map(other_bits, compared))

    def was_tuned_for(self, global_size: Size, passed: Size | None, arguments: str) -> bool:
        """Tuning this launch of a program would tell nothing new."""
        return bool(self._objectors) or any(
            entry.time_us(passed, variant)
            and (entry.arguments == arguments if self.needs_scalars(passed) else entry.arguments)
            for entry, variant in self._pairs_at.get(global_size, ())
        )

    def was_tuned_near(self, global_size: Size) -> bool:
        """Another run would add little, or could change nothing."""
        runs = (entry.global_size for entry, _ in self.pairs if entry.arguments)
        near = (are_near(size, global_size) for size in runs)
        return bool(self._objectors or self.chosen(global_size)) or any(near)

    def needs_scalars(self, passed: Size | None) -> bool:
        """Whether a program's launch may be changed depends on its scalars."""
        return self.group_aware and not passed and not self._objectors

    def variant_of(self, entry: Entry) -> Variant:
        """What a run saw of this very build."""
        return next(self._pairs([entry]))[1]

    def is_disputed(self, global_size: Size) -> bool:
        """Sizes disagreed here, and no run since or before has shown why."""
        for dispute in self._disputes:
            if dispute.global_size == global_size:
                runs = self._pairs_at.get(global_size, ())
                if not any(covers(entry, dispute) for entry, _ in runs):
                    return True
        return False

    def refusal(self, global_size: Size) -> NoSafeSizeError:
        remedy = "Tune the kernel for this global size"
        if self.is_disputed(global_size):
            why = "local sizes disagreed there"
            remedy += " with a `reference` or `observe`"
        elif any(
            _proved_nothing(entry) and entry.global_size == global_size for entry in self._own
        ):
            why, remedy = "the data that it was tuned on was too flat", "Tune it on real data"
        elif self._objectors:
            why = "some sizes gave wrong output, and none that was always right fits"
        else:
            why = "the kernel depends on its local size, and no size that was checked fits"
        if any(entry.variants[0].macros for entry in self._own):
            remedy += ", and build it with the macros from best_launch()"
        if self._objectors:
            name = self._objectors[0].kernel
            remedy += f". If an earlier run was at fault, first run `autotune cache remove {name}`"
        size = format_size(global_size)
        return NoSafeSizeError(
            f"No local size is safe for the global size {size}: {why}. {remedy}."
        )

    def _pairs(self, entries: Iterable[Entry]) -> Iterator[Pair]:
        """What these runs saw of this very build."""
        for entry in entries:
            for variant in entry.variants:
                if not variant.macros or variant.macros.items() <= self._macros.items():
                    yield entry, variant

    def _right_in(self, entry: Entry) -> set[Size]:
        return set().union(*(variant.right_sizes for _, variant in self._pairs([entry])))

    def _unopposed(self, entry: Entry, variant: Variant, objectors: list[Entry]) -> Iterator[Seen]:
        """Evidence belongs to its inputs: a run on harder ones must have seen it right too."""
        harder = [self._right_in(other) for other in objectors if not covers(entry, other)]
        for seen in variant.seen:
            size = seen.local_size
            if size not in self._wrong and all(size in right for right in harder):
                yield seen

    @cached_property
    def _pairs_at(self) -> dict[Size, list[Pair]]:
        by_size = defaultdict(list)
        for pair in sorted(self.pairs, key=lambda pair: not pair[0].complete):
            by_size[pair[0].global_size].append(pair)
        return dict(by_size)

    @cached_property
    def _disputes(self) -> list[Entry]:
        return [entry for entry in self._objectors if entry.disputed]

    @cached_property
    def _disputed(self) -> set[Size]:
        unsettled = [entry for entry in self._disputes if self.is_disputed(entry.global_size)]
        return set().union(*(entry.disputed_sizes for entry in unsettled))


def covers(entry: Entry, other: Entry) -> bool:
    """The first run's inputs were as hard as the other's: it would have met the same faults."""
    if entry.disputed:
        return entry.disputed == other.disputed and entry.arguments == other.arguments
    if not other.went_wrong or entry is other:
        return True
    if other.arguments not in (entry.arguments, ""):
        return False
    if other.disputed and entry.comparison not in ("", other.comparison):
        return True  # it knew what to compare, as with per-group outputs
    if _pardons(entry, other):
        return False
    # Meeting no fault shows nothing, unless the user has since left the faulty sizes out.
    return entry.went_wrong or (entry.restricted and entry.global_size == other.global_size)


def _proved_nothing(entry: Entry) -> bool:
    return not (entry.went_wrong or entry.chosen or entry.variants[0].right)


def _are_extremes(checked: Sequence[Size], legal: Sequence[Size]) -> bool:
    """They include 1, 2, an odd side and the largest one, on each axis where there is a choice."""
    if not checked or len(checked[0]) != len(legal[0]):
        return False
    for axis in range(len(legal[0])):
        sides, most = {size[axis] for size in checked}, max(size[axis] for size in legal)
        has_kinds = {1, 2} <= sides and any(side % 2 for side in sides - {1})
        if most > 1 and not (has_kinds and most <= max(sides)):
            return False
    products = [math.prod(size) for size in checked]
    return min(products) == 1 and max(products) >= max(map(math.prod, legal))


def _pardons(entry: Entry, other: Entry) -> bool:
    """It saw right what the other saw go wrong."""
    if other.disputed:
        right = set().union(*(variant.right_sizes for variant in entry.variants))
        return other.disputed_sizes <= right - entry.wrong_sizes
    return any(
        own.macros == theirs.macros and own.right_sizes & theirs.wrong_sizes
        for theirs in other.variants
        if theirs.wrong
        for own in entry.variants
    )
