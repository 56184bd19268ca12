"""All that is known before any timing, as plain data. A recording can supply it too."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from autotune.candidate import Candidate
from autotune.search.prior import Hardware
from autotune.sizes import Size
from autotune.space.space import Space


@dataclass(frozen=True)
class Setup:
    space: Space
    global_size: Size
    hardware: Hardware
    starters: Sequence[Candidate]  # for the reference launch, the most trusted first
    default: Candidate | None = None  # None if the kernel requires a size
    default_refusal: str = ""  # why the default must not be launched
    driver_choice: Candidate | None = None  # names the size that the default launch gets
    named: Candidate | None = None  # the size that the user named as right
    hints: Sequence[Candidate] = ()
    loose_ends: Sequence[Candidate] = ()  # what earlier runs that went wrong left to be tried
    accepts: Callable[[Candidate], bool] = lambda _: True  # no earlier run speaks against it
    group_aware: bool = False  # as far as is known before the run
    has_reference_values: bool = False
    limits_sizes: bool = False  # the problem has `where` or `local_sizes`
    follows_size: bool = False  # arguments, macros or the grid change with the local size
    pads: bool = False
    splits: bool = False
    same_bits: bool = False  # the winner must give the reference launch's very bits

    @property
    def incumbents(self) -> list[Candidate]:
        """What the user launches today, which the winner should be compared with fairly."""
        return [candidate for candidate in (self.driver_choice, self.named) if candidate]

    @property
    def is_plain(self) -> bool:
        """A blind kernel's divisors on a GPU: smooth times, little noise, and no size to vet."""
        has_more = self.space.parameters or self.pads or self.splits
        return not (self.hardware.cpu or self.group_aware or has_more)
