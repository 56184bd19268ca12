"""The search beside builders that go on while it times, as they do on a GPU."""

import math

import pytest

from autotune.candidate import Trial
from autotune.measure.recorded import RecordedMeasurer
from autotune.search.journal import Journal
from autotune.search.prior import Hardware
from autotune.search.study import Search
from autotune.space.limits import Limits
from autotune.space.space import list_space

BUILD_S = 0.2


class WithBuilders(RecordedMeasurer):
    shares_builds = builds_in_background = True
    builders = 4

    def __init__(self, trials):
        super().__init__(trials)
        self.done_at = {}

    def is_built(self, candidate):
        return self.done_at.get(str(candidate.parameters), math.inf) <= self.clock_s()

    def is_building(self, candidate):
        return self.done_at.get(str(candidate.parameters), 0) > self.clock_s()

    def start_builds(self, candidates):
        for candidate in candidates:
            self.done_at.setdefault(str(candidate.parameters), self.clock_s() + BUILD_S)
        assert sum(at > self.clock_s() for at in self.done_at.values()) <= self.builders

    def build(self, candidates):
        first = min(self.done_at[str(candidate.parameters)] for candidate in candidates)
        self._elapsed_s = max(self._elapsed_s, first)

    def check(self, candidate):
        assert self.is_built(candidate)
        return super().check(candidate)


def searched(values, seed, exhaustive=False):
    def time_us(candidate):
        (side,), (a, b) = candidate.local_size, candidate.parameters.values()
        return 1000 * (1 + abs(math.log2(side / 64))) * (1 + abs(a - 2) / 4 + abs(b - 1) / 4)

    limits = Limits((1024, 1024, 64), 1024, 1024, 0)
    space = list_space(limits, (1024,), parameters={"A": range(values), "B": range(values)})
    measurer = WithBuilders(
        Trial(c, "ok", (time_us(c),)) for c in map(space.__getitem__, range(len(space)))
    )
    how = {"journal": Journal(), "sampler": None, "seed": seed, "on_trial": id}
    search = Search(space, measurer, (1024,), Hardware(False, 1, 32, 1024), **how)
    assert search.run(exhaustive=exhaustive)
    return search.trials.values(), measurer


@pytest.mark.parametrize("seed", range(3))
def test_it_finds_the_best_with_the_builders_kept_busy(seed):
    trials, measurer = searched(12, seed)
    assert min(trial.median_us for trial in trials) == 1000
    builds = len(measurer.done_at)
    assert builds < 100
    assert builds * BUILD_S / measurer.builders > 0.6 * measurer.clock_s()


def test_a_sweep_leaves_nothing_out():
    assert len(searched(3, 0, exhaustive=True)[0]) == 3 * 3 * 11
