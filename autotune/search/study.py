"""The search: an Optuna study over the legal candidates, which stops when more cannot pay."""

import functools
import math
from collections.abc import Callable, Iterable

import numpy as np
import optuna
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from autotune.candidate import Candidate, Trial
from autotune.measure.measurer import Measurer
from autotune.search.builds import Builds
from autotune.search.constants import PATIENCE
from autotune.search.journal import Journal
from autotune.search.objective import evaluate
from autotune.search.prior import Floats, Hardware
from autotune.search.pruner import LoserPruner
from autotune.search.quiet import quiet
from autotune.search.results import RESULT, Reader, as_frozen
from autotune.search.sampler import WorkGroupSampler
from autotune.search.stock import StockSampler
from autotune.search.stopping import Stopping
from autotune.sizes import Size
from autotune.space.limits import Sizes
from autotune.space.space import Space

ChooseRows = Callable[[Sizes, Floats, NDArray[np.bool_]], list[int]]  # from prior, and which ran

_blas = functools.cache(ThreadpoolController)


class CandidateFailed(Exception):
    """Makes Optuna record a failed trial."""


class Search:
    def __init__(
        self,
        space: Space,
        measurer: Measurer,
        global_size: Size,
        hardware: Hardware,
        *,
        journal: Journal,
        sampler: optuna.samplers.BaseSampler | None,
        seed: int,
        on_trial: Callable[[Trial], None],
    ) -> None:
        """Takes up whatever the journal holds. `on_trial` hears of every result."""
        self._space, self._measurer = space, measurer
        self._journal, self._on_trial = journal, on_trial
        self._stopping = Stopping(len(np.unique(space.variants_at())) if space.parameters else 1)
        ours = space, global_size, hardware, seed, Builds(space, measurer, self._stopping)
        self._sampler = StockSampler(sampler, *ours) if sampler else WorkGroupSampler(*ours)
        self._planner, self._parameters = self._sampler.planner, self._sampler.parameters
        self._pruner, self._reader = LoserPruner(hardware.cpu), Reader()
        with quiet():
            self._study = journal.open_study(self._sampler, self._pruner)
        self.trials: dict[Candidate, Trial] = {}  # the last word on each, the default launch too
        for result in journal.earlier():
            self._insert(result)
        self.sync()

    @property
    def noise(self) -> float:
        """The usual relative scatter of one sample."""
        self._pruner.learn(self._study)
        return self._pruner.noise

    def run(self, deadline_s: float = math.inf, exhaustive: bool = False) -> bool:
        """False if the deadline, on the measurer's clock, cut it short."""

        def should_stop() -> bool:
            has_answer = self._planner.times or len(self.trials) >= PATIENCE.overtime_trials
            late = has_answer and self._measurer.clock_s() > deadline_s
            return self._is_finished(exhaustive) or bool(late)

        while not should_stop():
            self._optimize(lambda: should_stop() or self._all_taken())
            self.settle()
        return self._is_finished(exhaustive)

    def measure(self, candidates: Iterable[Candidate]) -> None:
        """Try these now, as far as they are legal and untried."""
        for candidate in candidates:
            index = self._space.index(candidate)
            if index is not None and self._planner.open[index]:
                launchable = self._space[self._sampler.launchable(index)]
                self._study.enqueue_trial(self._parameters.of(launchable))
                self._optimize(lambda: True)

    def measure_shapes(self, choose: ChooseRows) -> None:
        """Try a choice of the best variant's sizes."""
        space, times = self._space, self._planner.times
        if not times:
            return
        span = space.span(int(space.variants_at(min(times, key=times.__getitem__))))
        own = np.arange(span.start, span.stop)
        ran = [space.index(c) for c, trial in self.trials.items() if trial.right or trial.harmful]
        tried = np.isin(own, [index for index in ran if index is not None])
        usable = tried | self._planner.open[own]
        own, rows = own[usable], space.rows_at(own[usable])
        chosen = choose(space.sizes[rows], self._planner.prior[rows], tried[usable])
        self.measure(space[int(index)] for index in own[chosen])

    def check(self, candidate: Candidate) -> Trial:
        """A check outside the study. A legal size that passes stays for the study to time."""
        result = self._measurer.check(candidate)
        will_be_timed = self._space.index(candidate) is not None
        if not (result.right and (will_be_timed or candidate in self.trials)):
            self.add(result)
        return result

    def add(self, result: Trial) -> None:
        """Record a launch that was made outside the study."""
        self._journal.record(result)
        self._insert(result)

    def sync(self) -> None:
        """Take in the study's new results, and failures that came to light only later."""
        self._read_study()
        for result in list(self._measurer.failures.values()):
            known = self.trials.get(result.candidate)
            if not known or known.right:
                self.add(result)

    def settle(self) -> None:
        """Wait for other processes, and take up what a dead one had begun."""
        while True:
            orphans = [self._parameters.candidate(params) for params in self._journal.wait()]
            self.sync()
            count = len(self.trials)
            self.measure(orphans)
            if len(self.trials) == count:
                return

    def discard(self) -> None:
        """Keep nothing to resume from."""
        self._journal.discard()

    def finish(self) -> optuna.Study:
        """The study in memory, with one trial for each candidate that was measured.

        Optuna cannot change a finished trial, so where a later failure overturned one, or the
        study is in a database, this is a copy.
        """
        self._sampler.builds = None
        trials = self._study.get_trials(deepcopy=False)
        last_word = {}
        for trial in (trial for trial in trials if RESULT in trial.user_attrs):
            result = Trial.from_json(trial.user_attrs[RESULT])
            if result == self.trials[result.candidate]:
                last_word[result.candidate] = trial
        if len(last_word) == len(trials) and not self._journal.is_shared:
            return self._study
        with quiet():
            study = Journal().open_study(self._sampler, self._pruner)
        study.add_trials(last_word.values())
        return study

    def _optimize(self, should_stop: Callable[[], bool]) -> None:
        """Run trials, at least one."""

        def objective(trial: optuna.Trial) -> float:
            result = self._try(trial)
            self.sync()
            if should_stop():  # here, as Optuna would copy every trial for a callback
                self._study.stop()
            if result is None or result.status == "pruned":
                raise optuna.TrialPruned
            if not result.right:
                raise CandidateFailed(result.reason)
            return result.median_us

        # Idle BLAS threads spin, and would take cores from a kernel that is being timed.
        with quiet(), _blas().limit(limits=1):
            self._study.optimize(objective, catch=CandidateFailed)

    def _try(self, trial: optuna.Trial) -> Trial | None:
        """None if another process got to the candidate first."""
        candidate = self._parameters.suggest(trial)
        if candidate in self.trials or not self._journal.claim(trial):
            return None
        began = self._measurer.clock_s()
        result = evaluate(candidate, self._measurer, trial)
        self._stopping.note_cost(self._measurer.clock_s() - began)
        trial.set_user_attr(RESULT, result.to_json())
        self._journal.record(result)
        return result

    def _insert(self, result: Trial) -> None:
        if self._space.index(result.candidate) is None:  # such as the default launch
            self._note(result)
            return
        params, distributions = (
            self._parameters.of(result.candidate),
            self._parameters.distributions,
        )
        self._study.add_trial(as_frozen(result, params, distributions))
        self._read_study()

    def _read_study(self) -> None:
        self._sampler.learn(self._study)
        for result in self._reader.news(self._study):
            if result.candidate not in self.trials or not result.right:
                self._note(result)

    def _note(self, result: Trial) -> None:
        self.trials[result.candidate] = result
        self._on_trial(result)
        if (index := self._space.index(result.candidate)) is not None:
            time_us = result.median_us if result.right else None
            variant = int(self._space.variants_at(index))
            self._stopping.note_trial(variant, time_us, self._pruner.noise)

    def _all_taken(self) -> bool:
        if not (taken := self._sampler.taken()):
            return False
        return set(np.flatnonzero(self._planner.open)[: len(taken) + 1].tolist()) <= taken

    def _is_finished(self, exhaustive: bool) -> bool:
        planner, sampler = self._planner, self._sampler
        left = int(np.count_nonzero(planner.open))
        if not left or exhaustive:
            return not left
        if not planner.times:
            return len(self.trials) >= PATIENCE.hopeless_trials
        if planner.open[sampler.loose_ends].any():
            return False
        if not (sampler.loose_ends or self._stopping.is_done(left)):
            return False
        sampler.loose_ends = planner.loose_ends()
        return not sampler.loose_ends
