"""The search: an Optuna study over the legal candidates, which stops when more cannot pay."""

import functools
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import optuna
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from autotune.candidate import Candidate, Trial
from autotune.measure.measurer import Measurer
from autotune.search.journal import Journal
from autotune.search.planner import Planner
from autotune.search.prior import Floats, Hardware
from autotune.search.pruner import LoserPruner
from autotune.search.quiet import quiet
from autotune.search.sampler import Coordinates, WorkGroupSampler
from autotune.search.stopping import Stopping
from autotune.search.variant_planner import VariantPlanner
from autotune.sizes import Size
from autotune.space.limits import Sizes
from autotune.space.space import Space

_SLOW_LAUNCH_US = 20_000
_GIVE_UP = 200  # trials with none right: the reference is at fault, not the sizes
_blas = functools.cache(ThreadpoolController)


class Search:
    def __init__(
        self,
        space: Space,
        measurer: Measurer,
        global_size: Size,
        hardware: Hardware,
        *,
        journal: Journal,
        sampler: optuna.samplers.BaseSampler | None = None,
        seed: int = 0,
        on_trial: Callable[[Trial], None] = lambda trial: None,
    ) -> None:
        self._space, self._measurer = space, measurer
        self._journal, self._on_trial = journal, on_trial
        planner = VariantPlanner if space.parameters else Planner
        self._planner = planner(space, global_size, hardware, seed)
        self._coordinates = Coordinates(space)
        self.pruner = LoserPruner(hardware.cpu)
        with quiet():
            own = WorkGroupSampler(self._coordinates, self._propose)
            self._study = journal.open_study(sampler or own, self.pruner)
        self.trials: dict[Candidate, Trial] = {}
        self._stopping = Stopping(len(np.unique(space.variants_at())) if space.parameters else 1)
        self._exhaustive = False
        self._loose_ends: list[int] = []
        self._batch: list[int] = []  # built ahead, to be tried next

    def run(
        self, deadline: float = math.inf, exhaustive: bool = False, most: float = math.inf
    ) -> bool:
        """False if the deadline, on `time.monotonic`, or the count of trials cut it short."""
        self._exhaustive = exhaustive
        self.sync()

        def cut_short() -> bool:
            has_answer = bool(self._planner.times) or len(self.trials) >= _GIVE_UP // 10
            return len(self.trials) >= most or (has_answer and time.monotonic() > deadline)

        while not (self._finished() or cut_short()):
            self._optimize(lambda: self._finished() or cut_short() or self._all_taken())
            self.settle()
        return self._finished()

    def settle(self) -> None:
        """Wait for other workers, and take up what a dead one had begun."""
        while True:
            orphans = self._journal.wait()
            self.sync()
            if not (orphans := {index for index in orphans if self._planner.open[index]}):
                return
            self.measure(self._space[index] for index in orphans)

    def measure(self, candidates: Iterable[Candidate]) -> None:
        """Try these now, as far as they are legal and untried."""
        for candidate in candidates:
            index = self._space.index(candidate)
            if index is not None and self._planner.open[index]:
                self._study.enqueue_trial(self._coordinates.params(index), {"asked for": True})
                self._optimize(lambda: True)

    def probe(self, choose: Callable[[Sizes, Floats, NDArray[np.bool_]], list[int]]) -> None:
        """Measure a choice of the best variant's sizes, made from their prior and which ran."""
        times = self._planner.times
        if not times:
            return
        span = self._space.span(int(self._space.variants_at(min(times, key=times.__getitem__))))
        own = np.arange(span.start, span.stop)
        ran = [self._space.index(c) for c, t in self.trials.items() if t.right or t.harmful]
        tried = np.isin(own, [index for index in ran if index is not None])
        usable = tried | self._planner.open[own]
        own, rows = own[usable], self._space.keys[own[usable]] % len(self._space.sizes)
        chosen = choose(self._space.sizes[rows], self._planner.prior[rows], tried[usable])
        self.measure(self._space[int(index)] for index in own[chosen])

    def sync(self) -> None:
        """Take in trials from an earlier run or other workers, and late verdicts of our own."""
        for trial in self._journal.news():
            if trial.harmful or trial.candidate not in self.trials:
                self._note(trial)
        for trial in list(self._measurer.failures.values()):
            if self.trials.get(trial.candidate) != trial:
                self.add(trial)

    def add(self, result: Trial) -> None:
        """Record a launch that was made outside the study."""
        self._journal.record(result)
        self._note(result)

    def _optimize(self, done: Callable[[], bool]) -> None:
        """Run trials, at least one, until done."""

        def objective(trial: optuna.Trial) -> float:
            time_us = self._try(trial)
            self.sync()
            if done():  # here, as Optuna would copy every trial for a callback
                self._study.stop()
            if time_us is None:
                raise optuna.TrialPruned
            return time_us

        # Idle BLAS threads spin, and would take cores from a kernel that is being timed.
        with quiet(), _blas().limit(limits=1):
            self._study.optimize(objective)

    def _propose(self) -> int:
        planner, measurer = self._planner, self._measurer
        taken = self._journal.elsewhere()
        planner.build_cost = self._stopping.build_cost if measurer.shares_builds else 1
        self._batch = [index for index in self._batch if planner.open[index] and index not in taken]
        if self._batch:
            return self._batch[0]
        ends = [index for index in self._loose_ends if planner.open[index] and index not in taken]
        best, *others = ends[: measurer.builders] or planner.propose(measurer.builders, taken)
        if others and not measurer.is_built(self._space[best]):
            began = time.perf_counter()
            measurer.build([self._space[index] for index in (best, *others)])
            self._stopping.note_builds(time.perf_counter() - began, 1 + len(others))
            self._batch = others
        return best

    def _try(self, trial: optuna.Trial) -> float | None:
        params = {
            name: trial.suggest_int(name, 0, distribution.high)  # type: ignore[attr-defined]
            for name, distribution in self._coordinates.distributions.items()
        }
        index = self._coordinates.index(params)
        if index is None or not self._planner.open[index]:
            if "asked for" in trial.user_attrs or not self._planner.open.any():
                return None
            index = self._coordinates.nearest(params, self._planner.open)
        index = self._build_for(index)
        if not self._journal.claim(trial, index):
            return None
        began = time.perf_counter()
        result = self._evaluate(self._space[index], trial)
        self._stopping.note_cost(time.perf_counter() - began)
        self._journal.record(result, trial)
        self._note(result, index)
        return result.median_us if result.status == "ok" else None

    def _evaluate(self, candidate: Candidate, trial: optuna.Trial) -> Trial:
        result = self._measurer.check(candidate)
        if not result.right:
            return result
        first_us = result.median_us
        # Short launches come in threes: asking costs more than they do, and a lone one runs slow.
        more = [3 if first_us < 200 else 1, min(6, max(2, int(1000 / first_us)))]
        if first_us > _SLOW_LAUNCH_US:  # long enough for a cold start not to matter
            more = [1] if self._measurer.flushes else []
        samples: list[float] = []  # without the checked launch, which may run cold
        for step, rounds in enumerate(more):
            trial.report(result.median_us, step)
            if trial.should_prune():
                return replace(result, status="pruned")
            if not (timed := self._measurer.time([candidate], rounds)):
                return self._measurer.failures[candidate]
            samples += timed[candidate]
            result = replace(result, samples_us=tuple(samples))
        return result

    def _build_for(self, index: int) -> int:
        """Build the candidate's variant. If its limits rule the size out, name one that they allow.

        A build that fails rules out all its sizes, and so costs one candidate.
        """
        space, planner, measurer = self._space, self._planner, self._measurer
        variant = int(space.variants_at(index))
        if not (space.parameters and measurer.shares_builds) or variant in planner.built:
            return index
        planner.built.add(variant)
        if not measurer.is_built(space[index]):
            began = time.perf_counter()
            measurer.build([space[index]])
            self._stopping.note_builds(time.perf_counter() - began, 1)
        own = space.span(variant)
        planner.open[own] &= ~measurer.ruled_out(space[index], space.sizes_at(own))
        left = own.start + np.flatnonzero(planner.open[own])
        if planner.open[index] or not len(left):
            return index
        return int(left[planner.prior[space.keys[left] % len(space.sizes)].argmin()])

    def _note(self, result: Trial, index: int | None = None) -> None:
        candidate, planner = result.candidate, self._planner
        self.trials[candidate] = result
        self._on_trial(result)
        if index is None and (index := self._space.index(candidate)) is None:
            return
        planner.tell(index, result.median_us if result.right else None)
        if result.right:
            self.pruner.note(result.median_us, result.samples_us)
        time_us = result.median_us if result.right else None
        self._stopping.note_trial(int(self._space.variants_at(index)), time_us, self.pruner.noise)

    def _all_taken(self) -> bool:
        taken = self._journal.elsewhere()
        return (
            bool(taken)
            and set(np.flatnonzero(self._planner.open)[: len(taken) + 1].tolist()) <= taken
        )

    def _finished(self) -> bool:
        left = int(np.count_nonzero(self._planner.open))
        if not left or self._exhaustive:
            return not left
        if not self._planner.times:
            return len(self.trials) >= _GIVE_UP
        if self._planner.open[self._loose_ends].any():
            return False
        if not (self._loose_ends or self._stopping.is_done(left)):
            return False
        self._loose_ends = self._planner.loose_ends()
        return not self._loose_ends
