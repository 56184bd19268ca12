"""The stages of one tuning run: baseline, search, odd shapes, finals."""

import contextlib
import functools
import math
import time
from collections.abc import Iterator

import numpy as np

from autotune.cache import store
from autotune.cache.entry import Entry
from autotune.candidate import Candidate, Trial
from autotune.checks import advice
from autotune.errors import CheckError, ProblemError
from autotune.measure import finals
from autotune.measure.builders import Builders
from autotune.measure.live import LiveDevice
from autotune.search import prior as model
from autotune.search.journal import Journal
from autotune.search.shapes import odd_shapes, small_shapes, unpadded_shapes
from autotune.search.study import Search
from autotune.tuning.hints import hints
from autotune.tuning.outcome import Findings, eligible, is_restricted
from autotune.tuning.result import Result
from autotune.tuning.resume import run_digest
from autotune.tuning.settings import Settings
from autotune.tuning.setup import Survey
from autotune.worker.session import Session

_MOST_CONTENDERS = 8
_QUICK_US = 2000  # tiny groups may take 200 times as long
_HOPELESS = 8  # this many launches that all crash or overrun
_FINALS_SHARE, _LEAST_FINALS_S = 0.15, 0.04


class Run(contextlib.ExitStack):
    def __init__(self, session: Session, builders: Builders, settings: Settings) -> None:
        super().__init__()
        if settings.timeout:  # a build is no launch, but one that hangs should not take minutes
            session.build_timeout_s = max(20, 10 * settings.timeout)
        survey = Survey(session, settings.beyond_kernel_limit)
        survey.require_candidates()
        self._session, self._survey, self._settings = session, survey, settings
        self._problem = session.problem
        self._device = LiveDevice(
            session,
            builders,
            survey.driver_choice,
            timeout_s=settings.timeout,
            beyond_kernel_limit=settings.beyond_kernel_limit,
            cold=settings.cold,
            seed=settings.seed,
        )
        variant = survey.opener.parameters
        self._default = None if survey.build.limits.required else Candidate((), variant)
        self._driver_pick = (
            Candidate(survey.driver_choice, variant) if survey.driver_choice else None
        )
        reference = self._problem.reference
        self._reference = Candidate(reference, variant) if isinstance(reference, tuple) else None
        # What the user launches today, which the winner should be compared with fairly.
        self._incumbents = [c for c in (self._driver_pick, self._reference) if c]

    def finish(self) -> Findings:
        settings, device, survey = self._settings, self._device, self._survey
        launch = device.launch(self._reference or survey.opener)
        device.checker.read_reference(launch)
        self.journal = self._open_journal(
            run_digest(self._session, survey, settings, launch, device.checker)
        )
        self._search = search = Search(
            survey.space,
            device,
            self._problem.global_size,
            survey.hardware,
            journal=self.journal,
            sampler=settings.sampler,
            seed=settings.seed,
            on_trial=self._on_trial,
        )
        search.sync()
        self._open()
        began = time.monotonic()
        search.measure(
            hints(self._session.code, self._session.device, self._problem.global_size, survey.space)
        )
        complete = search.run(began + (settings.budget or math.inf), settings.exhaustive)
        search.measure([*self._incumbents, *settings.also])
        for shapes in [odd_shapes] + [unpadded_shapes] * any(self._problem.pad):
            search.probe(functools.partial(shapes, global_size=self._problem.global_size))
        # Lookups will have only checked sizes to choose from, so give them some that fit anything.
        if (
            is_restricted(self._problem, search.trials.values())
            and search.pruner.best_us < _QUICK_US
        ):
            search.probe(lambda sizes, *_: small_shapes(sizes))
        search.settle()
        allowance_s = max(_LEAST_FINALS_S, _FINALS_SHARE * (time.monotonic() - began))
        while not (verdict := self._finals(allowance_s)):
            pass
        return Findings(
            self._problem,
            self._session.code,
            self._session.device,
            survey,
            search.trials,
            verdict,
            complete,
            settings.cold,
        )

    def publish(self, result: Result, entry: Entry) -> None:
        """Leave the outcome in the shared storage, for `autotune collect`."""
        device = self._session.device
        outcome = {"device": device.name, "platform": device.platform, "entry": entry.to_json()}
        self.journal.publish(outcome | {"rows": result.rows})

    def _open_journal(self, digest: str) -> Journal:
        if self._settings.storage:
            from autotune.search.shared import SharedJournal, connect  # loads SQLAlchemy

            storage = self.enter_context(connect(self._settings.storage))
            return SharedJournal(storage, f"{self._session.code.name}-{digest}")
        return Journal(store.cache_dir() / "journals" / f"{digest}.jsonl")

    def _openers(self) -> Iterator[Candidate]:
        """The candidates that may set the standard, the most trusted first."""
        survey = self._survey
        if self._reference:
            yield self._reference
            return
        if self._default and self._default_is_allowed:
            yield self._default
        yield survey.opener
        yield from survey.openers()

    @property
    def _default_is_allowed(self) -> bool:
        problem, pick = self._problem, self._driver_pick
        if not (problem.where or problem.follows_size or problem.local_sizes):
            return True
        return pick is not None and self._survey.space.index(pick) is not None

    def _open(self) -> None:
        """Launch the reference, then the baseline."""
        device, search = self._device, self._search
        for _, candidate in zip(range(_HOPELESS), self._openers(), strict=False):
            known = search.trials.get(candidate)
            trial = known if known and not known.right else self._check(candidate)
            if trial.right:
                finals.warm_up(device, candidate, trial.median_us)
            if trial.right or device.checker.has_values:
                break
        else:
            trial = search.trials[candidate]
            raise ProblemError(
                f"The reference launch ({candidate}) cannot run: {trial.reason}. "
                "Name a size that `autotune space` lists (--reference SIZE)."
            )
        if self._default and self._default not in search.trials:
            pick = self._driver_pick
            if not self._default_is_allowed:  # but still the baseline, if it can be launched
                device.unwanted.add(self._default)
            adapts = self._problem.follows_size or self._problem.parameters
            if not adapts or (self._problem.allows(pick) if pick else self._default_is_allowed):
                self._check(self._default)
            else:
                reason = "the problem does not allow the driver's choice"
                search.add(Trial(self._default, "refused", reason=reason))

    def _check(self, candidate: Candidate) -> Trial:
        """A check outside the study. A size that is right stays for the study to time."""
        trial = self._device.check(candidate)
        known = self._search.trials.get(candidate)
        if not trial.right or not (known or self._survey.space.index(candidate) is not None):
            self._search.add(trial)
        return trial

    def _on_trial(self, trial: Trial) -> None:
        if self._settings.progress:
            self._settings.progress(trial, len(self._survey.space))
        if not self._device.anchor and trial.harmful:
            trials = self._search.trials.values()
            if len(trials) >= _HOPELESS and all(map(_broke_out, trials)):
                raise CheckError(advice.reference_crashes(trial.candidate, trial.reason))

    def _finals(self, allowance_s: float) -> finals.Verdict | None:
        """None if a finalist turned out bad, so that the finals must be held again."""
        device, search = self._device, self._search
        contenders = self._contenders()
        # Trials from a journal or another host have not yet been checked on this device.
        default = self._default if self._default and search.trials[self._default].right else None
        unchecked = [c for c in (*contenders, default) if c and not device.has_checked(c)]
        if not all(self._check(candidate).right for candidate in unchecked):
            return None
        # Where the driver's own size is legal, naming it is as fast as None and cannot change.
        may_win = not (
            self._problem.follows_size
            or is_restricted(self._problem, search.trials.values())
            or (self._driver_pick in search.trials and search.trials[self._driver_pick].right)
        )
        verdict = finals.decide(
            device,
            contenders,
            default,
            incumbents=self._incumbents,
            driver_pick=self._driver_pick,
            default_may_win=may_win,
            allowance_s=allowance_s,
        )
        failures = len(device.failures)
        if verdict and self._check(verdict.winner).right:
            device.release()
        search.sync()
        sound = verdict and all(search.trials[c].right for c in verdict.samples_us)
        return verdict if sound and failures == len(device.failures) else None

    def _contenders(self) -> list[Candidate]:
        """Those that may be the fastest, in the fixed order that breaks ties."""
        search, space = self._search, self._survey.space
        usable = eligible(self._problem, search.trials.values())
        times = {t.candidate: t.median_us for t in usable if space.index(t.candidate) is not None}
        if not times:
            raise self._nothing_right()
        ranked = sorted(times, key=times.__getitem__)[:_MOST_CONTENDERS]
        best_us = times[ranked[0]]
        near = [c for c in ranked if times[c] <= best_us * (1.015 + 3 * search.pruner.noise)]
        # A rough sample must not put out what the user launches today, unless it is dear to time.
        doubt_us = best_us * (0.05 + 6 * search.pruner.noise) + min(1.5 * best_us, 3000) + 200
        near += [c for c in self._incumbents if times.get(c, math.inf) < best_us + doubt_us]
        sizes = np.array([candidate.local_size for candidate in near])
        prior = model.describe(sizes, self._problem.global_size, self._survey.hardware)[1]
        order = {
            c: (c != self._driver_pick, expected, space.index(c))
            for c, expected in zip(near, prior.tolist(), strict=True)
        }
        return sorted(order, key=order.__getitem__)

    def _nothing_right(self) -> CheckError:
        self.journal.discard()
        trials = [trial for trial in self._search.trials.values() if not trial.right]
        first = next((trial for trial in trials if trial.harmful), trials[0])
        if all(map(_broke_out, trials)):
            return CheckError(advice.reference_crashes(first.candidate, first.reason))
        return CheckError(
            f"None of the {len(trials)} launches gave the right output, so nothing was stored. "
            f"For {first.candidate}: {first.reason}. Check the reference and the arguments; "
            "for floats, see whether `rtol` (--rtol) is too tight."
        )


def _broke_out(trial: Trial) -> bool:
    return trial.overran or trial.status in ("crashed", "timeout")
