"""The search: an Optuna study over the legal candidates, which stops when more cannot pay."""

import contextlib
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import optuna

from autotune.candidate import Candidate, Trial
from autotune.measure.measurer import Measurer
from autotune.model import Hardware
from autotune.search.journal import Journal
from autotune.search.planner import Planner
from autotune.search.probes import odd_shapes
from autotune.search.pruner import LoserPruner
from autotune.search.sampler import Coordinates, WorkGroupSampler
from autotune.sizes import Size
from autotune.space import Space

_SWEEP_S = 0.05  # a sweep this short is cheaper than deciding what to leave out
_PATIENCE_S, _LEAST_PATIENCE, _MOST_PATIENCE = 0.06, 12, 40
_SLOW_LAUNCH_US = 20_000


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
        self._space, self._measurer, self._global_size = space, measurer, global_size
        self._journal, self._on_trial = journal, on_trial
        self._planner = Planner(space, global_size, hardware, seed)
        self._coordinates = Coordinates(space)
        self.pruner = LoserPruner()
        with _quiet():
            own = WorkGroupSampler(self._coordinates, self._propose)
            self._study = journal.open_study(sampler or own, self.pruner)
        self.trials: dict[Candidate, Trial] = {}
        self._costs_s: deque[float] = deque(maxlen=9)
        self._record_us, self._record_at = math.inf, 0
        self._exhaustive = False
        self.sync()

    def run(self, deadline: float = math.inf, exhaustive: bool = False, most: float = math.inf) -> bool:
        """False if the deadline, on `time.monotonic`, or the count of trials cut it short."""
        self._exhaustive = exhaustive

        def cut_short() -> bool:
            return len(self.trials) >= most or (bool(self._planner.times) and time.monotonic() > deadline)

        while True:
            self._optimize(lambda: self._finished() or cut_short())
            if not self._journal.wait():
                self.sync()
                return self._finished() or not cut_short()
            self._optimize(lambda: not self._study.get_trials(False, [_WAITING]))

    def measure(self, candidates: Iterable[Candidate]) -> None:
        """Try these now, as far as they are legal and untried."""
        for candidate in candidates:
            index = self._space.index(candidate)
            if index is not None and self._planner.open[index]:
                self._study.enqueue_trial(self._coordinates.params(index), {"asked for": True})
                with _quiet():
                    self._study.optimize(self._objective, n_trials=1)
                self.sync()

    def probe_odd_shapes(self) -> None:
        times = self._planner.times
        if not times:
            return
        variants = self._space.variants_at()
        own = np.flatnonzero(variants == variants[min(times, key=times.__getitem__)])
        ran = [self._space.index(c) for c, t in self.trials.items() if t.right or t.harmful]
        tried = np.isin(own, [index for index in ran if index is not None])
        usable = tried | self._planner.open[own]
        own, rows = own[usable], self._space.keys[own[usable]] % len(self._space.sizes)
        prior = self._planner.prior[rows]
        odd = odd_shapes(self._space.sizes[rows], prior, tried[usable], self._global_size)
        self.measure(self._space[int(index)] for index in own[odd])

    def sync(self) -> None:
        """Take in trials from an earlier run or other workers, and late verdicts of our own."""
        for trial in self._journal.news():
            if trial.harmful or trial.candidate not in self.trials:
                self._note(trial)
        for trial in list(self._measurer.failures.values()):
            if self.trials.get(trial.candidate) != trial:
                self.add(trial)

    def add(self, result: Trial, trial: optuna.Trial | None = None) -> None:
        self._journal.record(result, trial)
        self._note(result)

    def _optimize(self, done: Callable[[], bool]) -> None:
        def after_trial(study: optuna.Study, _: object) -> None:
            self.sync()
            if done():
                study.stop()

        self.sync()
        if not done():
            with _quiet():
                self._study.optimize(self._objective, callbacks=[after_trial])

    def _propose(self) -> int:
        return self._planner.propose()[0]

    def _objective(self, trial: optuna.Trial) -> float:
        began = time.perf_counter()
        params = {
            name: trial.suggest_int(name, 0, distribution.high)  # type: ignore[attr-defined]
            for name, distribution in self._coordinates.distributions.items()
        }
        index = self._coordinates.index(params)
        if index is None or not self._planner.open[index]:
            if "asked for" in trial.user_attrs or not self._planner.open.any():
                raise optuna.TrialPruned
            index = self._coordinates.nearest(params, self._planner.open)
        if not self._journal.claim(trial):
            raise optuna.TrialPruned
        result = self._evaluate(self._space[index], trial)
        self._costs_s.append(time.perf_counter() - began)
        self.add(result, trial)
        if result.status != "ok":
            raise optuna.TrialPruned
        return result.median_us

    def _evaluate(self, candidate: Candidate, trial: optuna.Trial) -> Trial:
        result = self._measurer.check(candidate)
        if not result.right:
            return result
        first_us = result.median_us
        more = [1] if first_us > _SLOW_LAUNCH_US else [1, int(np.clip(1000 / first_us, 2, 6))]
        samples: list[float] = []  # without the checked launch, which may run cold
        for step, rounds in enumerate(more):
            trial.report(min(result.samples_us), step)
            if trial.should_prune():
                return replace(result, status="pruned")
            if not (timed := self._measurer.time([candidate], rounds)):
                return self._measurer.failures[candidate]
            samples += timed[candidate]
            result = replace(result, samples_us=tuple(samples))
        return result

    def _note(self, result: Trial) -> None:
        candidate, planner = result.candidate, self._planner
        self.trials[candidate] = result
        if (index := self._space.index(candidate)) is None:
            return
        planner.tell(index, result.median_us if result.right else None)
        if result.right:
            self.pruner.note(result.median_us, result.samples_us)
            if result.median_us < self._record_us * (1 - max(0.005, self.pruner.noise / 2)):
                self._record_us, self._record_at = result.median_us, len(self.trials)
        self._on_trial(result)

    def _finished(self) -> bool:
        left = int(np.count_nonzero(self._planner.open))
        if not left or self._exhaustive or not self._planner.times:
            return not left
        cost_s = sorted(self._costs_s)[len(self._costs_s) // 2] if self._costs_s else math.inf
        patience = min(max(_PATIENCE_S / cost_s, _LEAST_PATIENCE), _MOST_PATIENCE)
        return len(self.trials) - self._record_at >= patience and left * cost_s > _SWEEP_S


_WAITING = optuna.trial.TrialState.WAITING


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Optuna would log every trial, and every error of ours with its traceback."""
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        if level != optuna.logging.ERROR:  # another thread may have been inside
            optuna.logging.set_verbosity(level)
