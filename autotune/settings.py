"""How to tune, as opposed to what."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from autotune.candidate import Candidate, Trial

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler

Progress = Callable[[Trial, int], None]  # each trial, with the number of legal candidates


@dataclass(frozen=True)
class Settings:
    budget: float | None = None
    timeout: float | None = None
    exhaustive: bool = False
    seed: int = 0
    cold: bool = False
    beyond_kernel_limit: bool = False
    sampler: "BaseSampler | None" = None
    also: Sequence[Candidate] = ()
    storage: str | None = field(default=None, repr=False)  # may hold a password
    progress: Progress | None = None
