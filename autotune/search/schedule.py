"""Which candidate to draw next, where several builders can compile variants ahead."""

from itertools import chain, filterfalse

from autotune.search.builds import Builds
from autotune.search.planner import BasePlanner


class Schedule:
    def __init__(self, planner: BasePlanner, builds: Builds) -> None:
        self._planner, self._builds = planner, builds
        self._started: list[int] = []  # untried candidates that were handed to builders

    def draw(self, loose_ends: list[int], taken: set[int]) -> int:
        """Untried `loose_ends` come before the planner's proposals. None that is `taken`."""

        def untried(indexes: list[int]) -> list[int]:
            return [index for index in indexes if self._planner.open[index] and index not in taken]

        self._started, is_closing = untried(self._started), bool(loose_ends)
        loose_ends = untried(loose_ends)
        if not self._builds.in_background:
            return self._started[0] if self._started else self._build_batch(loose_ends, taken)
        self._keep_builders_busy(loose_ends, taken, is_closing)
        return self._ready(loose_ends, taken)

    def _build_batch(self, loose_ends: list[int], taken: set[int]) -> int:
        """Builds and timings take turns, so a build must be worth the wait."""
        planner, builds = self._planner, self._builds
        planner.build_cost, count = builds.cost, builds.side_by_side
        batch = loose_ends[:count] or planner.propose(count, taken)
        if len(batch) > 1 and builds.make(batch):
            self._started = batch
        return batch[0]

    def _keep_builders_busy(self, loose_ends: list[int], taken: set[int], is_closing: bool) -> None:
        planner, builds, started = self._planner, self._builds, self._started
        if (idle := builds.side_by_side - sum(map(builds.is_under_way, started))) <= 0:
            return
        if is_closing:  # each new variant could bring further loose ends
            new = [i for i in loose_ends if i not in started and not self._is_built(i)][:idle]
        else:
            begun = map(self._variant, started) if builds.one_per_variant else ()
            new = planner.promising(
                idle, taken.union(started), without_variants=planner.built.union(begun)
            )
        builds.start(new)
        started += new

    def _ready(self, loose_ends: list[int], taken: set[int]) -> int:
        """One that need not wait for a builder, if any is worth trying."""
        planner, builds, started = self._planner, self._builds, self._started
        finished = filterfalse(builds.is_under_way, started)
        if (index := next(chain(finished, filter(self._is_built, loose_ends)), None)) is not None:
            return index
        if not started:
            return planner.propose(1, taken)[0]
        if builds.fillers_pay and (
            fillers := planner.promising(1, taken, only_variants=planner.built)
        ):
            return fillers[0]
        builds.make(started)
        return next(filterfalse(builds.is_under_way, started), started[0])

    def _variant(self, index: int) -> int:
        return int(self._planner.space.variants_at(index))

    def _is_built(self, index: int) -> bool:
        return self._variant(index) in self._planner.built
