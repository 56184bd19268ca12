"""The search: an Optuna study over the legal candidates, which stops when more cannot pay."""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import replace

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
from autotune.search.sampler import WorkGroupSampler
from autotune.search.stock import StockSampler
from autotune.search.stopping import Stopping
from autotune.search.trials import MEASURED, Reader, as_frozen, copy_of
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
        is_plain: bool = False,
    ) -> None:
        """Takes up whatever the journal holds. `on_trial` hears of every measurement."""
        self._space, self._measurer, self._cpu = space, measurer, hardware.cpu
        self._journal, self._on_trial = journal, on_trial
        variants = len(np.unique(space.variants_at())) if space.parameters else 1
        builders = 1 if sampler else measurer.builders  # a stock sampler does not look ahead
        self._stopping = Stopping(variants, builders, is_plain)
        ours = space, global_size, hardware, seed, Builds(space, measurer, self._stopping)
        self._sampler = StockSampler(*ours, sampler) if sampler else WorkGroupSampler(*ours)
        self._encoding = self._sampler.encoding
        self._pruner, self._reader = LoserPruner(hardware.cpu), Reader()
        with quiet():
            self._study = journal.open_study(self._sampler, self._pruner)
        self.trials: dict[Candidate, Trial] = {}  # the last word on each, the default launch too
        for measured in journal.earlier():
            self._insert(measured)
        self.sync()

    @property
    def noise(self) -> float:
        """The usual relative scatter of one sample."""
        self._pruner.learn(self._study)
        return self._pruner.noise

    def run(
        self,
        deadline_s: float = math.inf,
        exhaustive: bool = False,
        is_futile: Callable[[], bool] = lambda: False,
    ) -> bool:
        """False if the deadline, on the measurer's clock, cut it short."""

        def is_finished() -> bool:
            return is_futile() or self._is_finished(exhaustive)

        def should_stop() -> bool:
            has_answer = self._sampler.has_timings or len(self.trials) >= PATIENCE.overtime_trials
            late = has_answer and self._measurer.clock_s() > deadline_s
            return is_finished() or bool(late)

        while not should_stop():
            self._optimize(lambda: should_stop() or self._all_taken())
            self.settle()
        return is_finished()

    def measure(self, candidates: Iterable[Candidate]) -> None:
        """Try these now, as far as they are legal and untried."""
        for candidate in candidates:
            index = self._space.index(candidate)
            if index is not None and self._sampler.untried[index]:
                launchable = self._space[self._sampler.launchable(index)]
                self._study.enqueue_trial(self._encoding.of(launchable))
                self._optimize(lambda: True)

    def measure_shapes(self, choose: ChooseRows) -> None:
        """Try a choice of the best variant's sizes."""
        space, fastest = self._space, self._sampler.fastest
        if fastest is None:
            return
        span = space.span(int(space.variants_at(fastest)))
        own = np.arange(span.start, span.stop)
        ran = [space.index(c) for c, trial in self.trials.items() if trial.right or trial.harmful]
        tried = np.isin(own, [index for index in ran if index is not None])
        usable = tried | self._sampler.untried[own]
        own, rows = own[usable], space.rows_at(own[usable])
        chosen = choose(space.sizes[rows], self._sampler.prior[rows], tried[usable])
        self.measure(space[int(index)] for index in own[chosen])

    def check(self, candidate: Candidate) -> Trial:
        """A check outside the study. A legal size that passes stays for the study to time."""
        measured = self._measurer.check(candidate)
        will_be_timed = self._space.index(candidate) is not None
        if not (measured.right and (will_be_timed or candidate in self.trials)):
            self.add(measured)
        return measured

    def overturn(self, failure: Trial) -> None:
        """Record that a candidate which passed has failed a further check."""
        passed = self.trials.get(failure.candidate, failure)
        verdict = {"status": failure.status, "reason": failure.reason, "overran": failure.overran}
        self.add(replace(passed, samples_us=(), **verdict))  # type: ignore[arg-type]

    def add(self, measured: Trial) -> None:
        """Record a launch that was made outside the study."""
        self._journal.record(measured, in_study=self._space.index(measured.candidate) is not None)
        self._insert(measured)

    def sync(self) -> None:
        """Take in the study's new measurements, and failures that came to light only later."""
        self._read_study()
        for measured in list(self._measurer.failures.values()):
            known = self.trials.get(measured.candidate)
            if not known or known.right:
                self.add(measured)

    def settle(self) -> None:
        """Wait for other processes, and take up what a dead one had begun."""
        while True:
            orphans = [self._encoding.candidate(params) for params in self._journal.wait()]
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
        self._sampler.let_go_of_device()
        trials = self._study.get_trials(deepcopy=False)
        last_word = {}
        for trial in (trial for trial in trials if MEASURED in trial.user_attrs):
            measured = Trial.from_json(trial.user_attrs[MEASURED])
            if measured == self.trials[measured.candidate]:
                last_word[measured.candidate] = trial
        if len(last_word) == len(trials) and not self._journal.is_shared:
            return self._study
        return copy_of(last_word.values(), self._sampler, self._pruner)

    def _optimize(self, should_stop: Callable[[], bool]) -> None:
        """Run trials, at least one."""

        def objective(trial: optuna.Trial) -> float:
            measured = self._try(trial)
            self.sync()
            if should_stop():  # here, as Optuna would copy every trial for a callback
                self._study.stop()
            if measured is None or measured.status == "pruned":
                raise optuna.TrialPruned
            if not measured.right:
                raise CandidateFailed(measured.reason)
            return measured.median_us

        # Idle BLAS threads spin, and would take cores from a kernel that is being timed.
        with quiet(), _blas().limit(limits=1):
            self._study.optimize(objective, catch=CandidateFailed)

    def _try(self, trial: optuna.Trial) -> Trial | None:
        """None if another process got to the candidate first."""
        candidate = self._encoding.suggest(trial)
        if candidate in self.trials or not self._journal.claim(trial):
            return None
        began = self._measurer.clock_s()
        measured = evaluate(candidate, self._measurer, trial, self._cpu)
        self._stopping.note_cost(self._measurer.clock_s() - began)
        trial.set_user_attr(MEASURED, measured.to_json())
        self._journal.record(measured, in_study=True)
        return measured

    def _insert(self, measured: Trial) -> None:
        if self._space.index(measured.candidate) is None:  # such as the default launch
            self._note(measured)
            return
        params, distributions = (
            self._encoding.of(measured.candidate),
            self._encoding.distributions,
        )
        self._study.add_trial(as_frozen(measured, params, distributions))
        self._read_study()

    def _read_study(self) -> None:
        self._sampler.learn(self._study)
        for measured in self._reader.news(self._study):
            if measured.candidate not in self.trials or not measured.right:
                self._note(measured)

    def _note(self, measured: Trial) -> None:
        self.trials[measured.candidate] = measured
        self._on_trial(measured)
        if (index := self._space.index(measured.candidate)) is not None:
            time_us = measured.median_us if measured.right else None
            variant = int(self._space.variants_at(index))
            self._stopping.note_trial(variant, time_us, self._pruner.noise)

    def _all_taken(self) -> bool:
        if not (taken := self._sampler.taken()):
            return False
        return set(np.flatnonzero(self._sampler.untried)[: len(taken) + 1].tolist()) <= taken

    def _is_finished(self, exhaustive: bool) -> bool:
        left = int(np.count_nonzero(self._sampler.untried))
        if not left or exhaustive:
            return not left
        if not self._sampler.has_timings:
            return len(self.trials) >= PATIENCE.hopeless_trials
        return self._sampler.may_stop(self._stopping.is_done(left))
