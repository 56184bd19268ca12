"""The legal candidates of a problem, and what each rule removed. Needs no device."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from autotune.candidate import Candidate, Value
from autotune.errors import ProblemError
from autotune.sizes import Size
from autotune.space.limits import Limits, Sizes, combine

MAX_CANDIDATES = 5_000_000

Indexes = NDArray[np.int64]
Rule = Callable[[Candidate], object]


@dataclass(frozen=True, eq=False)
class Space:
    """Candidates by index. A variant is one choice of a value for every parameter."""

    sizes: Sizes  # ascending
    parameters: Mapping[str, Sequence[Value]]
    keys: Indexes  # ascending: variant * len(sizes) + row of sizes
    considered: int = 0  # candidates within the per-axis limits
    removed: Mapping[str, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: int) -> Candidate:
        variant, row = divmod(int(self.keys[index]), len(self.sizes))
        values = {}
        for name, choices in reversed(list(self.parameters.items())):
            variant, choice = divmod(variant, len(choices))
            values[name] = choices[choice]
        return Candidate(tuple(self.sizes[row].tolist()), dict(reversed(values.items())))

    def index(self, candidate: Candidate) -> int | None:
        if candidate.is_default or len(candidate.local_size) != self.sizes.shape[1]:
            return None
        low, high = 0, len(self.sizes)
        for axis, side in enumerate(candidate.local_size):
            low, high = low + self.sizes[low:high, axis].searchsorted([side, side + 1])
        variant = 0
        for name, choices in self.parameters.items():
            # Compared as text, because reports and caches hold macros as text.
            texts, text = list(map(str, choices)), str(candidate.parameters.get(name))
            if text not in texts:
                return None
            variant = variant * len(choices) + texts.index(text)
        key = variant * len(self.sizes) + low
        index = int(self.keys.searchsorted(key))
        return index if low < high and index < len(self) and self.keys[index] == key else None

    def sizes_at(self, indexes: Indexes | slice = slice(None)) -> Sizes:
        return self.sizes[self.rows_at(indexes)]

    def rows_at(self, indexes: Indexes | slice = slice(None)) -> Indexes:
        """Where in `sizes` these candidates' sizes are."""
        return self.keys[indexes] % max(1, len(self.sizes))

    def variants_at(self, indexes: Indexes | slice | int = slice(None)) -> Indexes:
        return self.keys[indexes] // len(self.sizes)

    def span(self, variant: int) -> slice:
        """The indexes of one variant's candidates."""
        return slice(*self.keys.searchsorted(np.array([variant, variant + 1]) * len(self.sizes)))

    def find(self, keys: Indexes) -> Indexes:
        """The indexes of those keys that are legal."""
        found: Indexes = np.minimum(self.keys.searchsorted(keys), len(self) - 1)
        return np.compress(self.keys[found] == keys, found)

    def neighbours(self, variant: int, reach: int) -> Iterator[int]:
        """The variants that move one parameter up to `reach` places along its list."""
        stride = 1
        for values in reversed(list(self.parameters.values())):
            own = variant // stride % len(values)
            for other in range(max(0, own - reach), min(len(values), own + reach + 1)):
                if other != own:
                    yield variant + stride * (other - own)
            stride *= len(values)

    def choices_at(self, indexes: Indexes | slice) -> tuple[Indexes, ...]:
        """For each parameter, the position of each candidate's value in its list."""
        shape = [len(choices) for choices in self.parameters.values()]
        return np.unravel_index(self.variants_at(indexes), shape) if shape else ()

    def narrowed(self, name: str, rule: Rule) -> "Space":
        """Without the candidates for which `rule` is false."""
        sizes = list(map(tuple, self.sizes.tolist()))
        present = np.zeros(len(sizes) * math.prod(map(len, self.parameters.values())), bool)
        present[self.keys] = True
        variants = (
            dict(zip(self.parameters, values, strict=True))
            for values in itertools.product(*self.parameters.values())
        )
        # No Python code runs per candidate, apart from the rule: there may be millions.
        pairs = itertools.chain.from_iterable(zip(sizes, itertools.repeat(v)) for v in variants)
        make = functools.partial(tuple.__new__, Candidate)
        candidates = map(make, itertools.compress(pairs, present.tobytes()))
        keep = np.fromiter(map(bool, map(rule, candidates)), bool, len(self))
        return self.kept(name, keep)

    def kept(self, name: str, keep: NDArray[np.bool_]) -> "Space":
        """With the others counted as removed by the rule of this name."""
        removed = self.removed.get(name, 0) + len(self) - int(keep.sum())
        return replace(self, keys=self.keys[keep], removed={**self.removed, name: removed})

    @classmethod
    def of(cls, candidates: Sequence[Candidate]) -> "Space":
        """The space of just these candidates, such as those in a report."""
        sizes, rows = np.unique([c.local_size for c in candidates], axis=0, return_inverse=True)
        parameters = {}
        variants = np.zeros(len(candidates), np.int64)
        for name in candidates[0].parameters:
            values, choices = np.unique(
                [c.parameters[name] for c in candidates], return_inverse=True
            )
            parameters[name] = values.tolist()
            variants = variants * len(values) + choices
        return cls(sizes, parameters, np.unique(variants * len(sizes) + rows.ravel()))


def list_space(
    limits: Limits,
    global_size: Size,
    *,
    free: tuple[bool, ...] = (False, False, False),
    split: bool = False,
    only: Sequence[Size] | None = None,
    parameters: Mapping[str, Sequence[Value]] | None = None,
) -> Space:
    """What the limits allow. An axis that is `free` need not divide the global size."""
    parameters = parameters or {}
    variants = math.prod(map(len, parameters.values()))
    sides = limits.sides(global_size, (True,) * 3 if split and only else free, split)
    sizes = combine(sides, limits.device_group)
    left = {"divisibility": math.prod(map(len, sides)), "device's group limit": len(sizes)}

    def narrow(rule: str, keep: NDArray[np.bool_]) -> Sizes:
        left[rule] = int(keep.sum())
        return sizes if keep.all() else sizes[keep]

    rule = "reqd_work_group_size" if limits.required else "kernel's group limit"
    too_big = limits.kernel_local_bytes > limits.local_bytes
    sizes = narrow("local memory" if too_big else rule, limits.admits(sizes))
    if only is not None:
        listed = set(only)
        sizes = narrow("local_sizes", np.array([tuple(s) in listed for s in sizes.tolist()], bool))
    if (total := variants * len(sizes)) > MAX_CANDIDATES:
        raise ProblemError(
            f"{variants:,} parameter combinations times {len(sizes):,} local sizes make "
            f"{total:,} candidates, over the limit of {MAX_CANDIDATES:,}. "
            "List fewer values, or name the sizes to try in `local_sizes`."
        )
    considered = math.prod(min(n, limits.device_group) for n in limits.axes[: len(global_size)])
    counts = itertools.pairwise([considered, *left.values()])
    removed = {rule: (a - b) * variants for rule, (a, b) in zip(left, counts, strict=True)}
    return Space(sizes, parameters, np.arange(total), considered * variants, removed)
