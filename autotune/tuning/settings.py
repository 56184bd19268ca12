"""How to tune, as opposed to what."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING

from autotune.cache import store
from autotune.candidate import Candidate, Trial
from autotune.errors import ProblemError

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler

Progress = Callable[[Trial, int], None]  # each trial, with the number of legal candidates


@dataclass(frozen=True)
class Settings:
    """The options of `tune`."""

    budget: float | None = None
    timeout: float | None = None
    exhaustive: bool = False
    seed: int = 0
    cold: bool = False
    beyond_kernel_limit: bool = False
    sampler: "BaseSampler | None" = None
    also: Sequence[Candidate] = ()
    storage: str | None = field(default=None, repr=False)  # may hold a password
    keep: Callable[[store.DeviceCache], None] | None = store.add  # is given the entry
    progress: Progress | None = None
    # The problem is a launch that `autotune run` captured. So its outputs may already hold the
    # result, the winner must give the same bits, and a kernel that breaks is soon left alone.
    for_program: bool = False

    def __post_init__(self) -> None:
        for name, seconds in (("budget", self.budget), ("timeout", self.timeout)):
            if seconds is not None and not (isinstance(seconds, Real) and seconds > 0):
                raise ProblemError(f"The {name} must be seconds above 0, but got {seconds!r}.")
        if not isinstance(self.seed, int):
            raise ProblemError(f"The seed must be a Python int, but got {self.seed!r}.")
        if self.sampler is not None and not hasattr(self.sampler, "sample_relative"):
            raise ProblemError(f"The sampler must be an Optuna sampler, but got {self.sampler!r}.")
