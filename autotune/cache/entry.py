"""What the cache keeps of one tuning run. docs/lookups.md describes the format."""

import operator
import re
from collections.abc import Collection
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple, get_origin

from autotune.kernel.code import Macros, digest_of
from autotune.sizes import Size, format_size

PRODUCT = 3  # in `tied`: the macro equals the product of the sides, rather than one of them

_LISTING = re.compile(r"[0-9x:@. ]*")
_SIZE = r"[1-9]\d*(?:x[1-9]\d*){0,2}"
_RIGHT = rf"(?:{_SIZE}:(?!0\.0+(?!\d))\d+\.\d+(?:@{_SIZE})?(?: |$))*"
_WRONG = rf"(?:{_SIZE}(?: |$))*"


class Seen(NamedTuple):
    """A size whose output was right."""

    local_size: Size
    time_us: float
    launch_size: Size | None = None  # where padding or a grid changed the global size

    def __str__(self) -> str:
        launch = f"@{format_size(self.launch_size)}" if self.launch_size else ""
        return f"{format_size(self.local_size)}:{max(self.time_us, 0.01):.2f}{launch}"


@dataclass
class Variant:
    """Sizes are kept as text and parsed on demand, so that a large cache opens quickly."""

    macros: Macros  # those that tuning added
    right: str  # best first
    wrong: str

    @cached_property
    def seen(self) -> list[Seen]:
        self.check()
        result = []
        for word in self.right.split():
            measured, _, launch = word.partition("@")
            size, time_us = measured.split(":")
            result.append(Seen(_size(size), float(time_us), _size(launch) if launch else None))
        return result

    @property
    def name(self) -> str:
        return str(sorted(self.macros.items()))

    def without(self, wrong: Collection[Size]) -> "Variant":
        """With these sizes marked as wrong."""
        right = " ".join(str(seen) for seen in self.seen if seen.local_size not in wrong)
        return Variant(
            self.macros, right, " ".join(map(format_size, sorted({*wrong, *self.wrong_sizes})))
        )

    def check(self) -> None:
        """Too slow to do for every entry at an application's first lookup."""
        if not (re.fullmatch(_RIGHT, self.right) and re.fullmatch(_WRONG, self.wrong)):
            raise ValueError("a list of sizes is damaged")

    @cached_property
    def wrong_sizes(self) -> set[Size]:
        self.check()
        return set(map(_size, self.wrong.split()))


@dataclass
class Entry:
    kernel: str
    code: str  # the digest of name, source, headers and flags
    macros: dict[str, str]  # those among the kernel's own options
    driver: str
    global_size: Size
    variants: list[Variant]  # the winner is the first size of the first
    default_wins: bool  # None beats every size that divides the global size
    default_us: float  # 0 if there is no default launch that is right
    restricted: bool  # only sizes seen to be right may be used
    pad: list[bool]  # all false unless a padded launch was seen to be right
    grid: bool
    follows_size: bool  # arguments or macros depend on the local size
    uses_groups: bool  # the source could tell one local size from another
    tied: dict[str, int]  # macro -> the axis whose side it equals, PRODUCT, or -1 for neither
    required: bool  # the kernel has a reqd_work_group_size
    kernel_limit: int  # or less, if the driver refused a size within it
    multiple: int
    local_bytes: int  # the device's, at the time
    complete: bool
    tuned_at: str

    @property
    def key(self) -> tuple[object, ...]:
        tuned = sorted(self.variants[0].macros)
        return (
            self.code,
            str(sorted(self.macros.items())),
            str(tuned),
            self.driver,
            self.global_size,
        )

    @property
    def id(self) -> str:
        """Names the kernel with its options, in listings and reports."""
        return source_id(self.code, self.macros)

    def is_among(self, names: Collection[str]) -> bool:
        """By the kernel's name or its id. No names stand for all kernels."""
        return not names or self.kernel in names or self.id in names

    @property
    def winner(self) -> Seen:
        return self.variants[0].seen[0]

    @property
    def launches_default(self) -> bool:
        """The default is faster than any size, padded ones included."""
        padded_wins = self.winner.launch_size and self.winner.time_us < self.default_us
        return self.default_wins and not padded_wins

    def to_json(self) -> dict[str, Any]:
        variants = [{"macros": b.macros, "right": b.right, "wrong": b.wrong} for b in self.variants]
        values = vars(self) | {"global_size": list(self.global_size), "variants": variants}
        return dict(zip(_KEYS, values.values(), strict=True))

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Entry":
        """Raises ValueError, TypeError or KeyError for anything that is not an entry."""
        values = _fields_of(data)
        if len(data) != len(_NAMES) or list(map(type, values)) != _TYPES:
            raise ValueError("an entry has unexpected fields")
        entry = cls(*values)
        entry.global_size = tuple(entry.global_size)
        entry.variants = [Variant(**variant) for variant in data["builds"]]
        for variant in entry.variants:
            if type(variant.macros) is not dict or not _LISTING.fullmatch(
                variant.right + variant.wrong
            ):
                raise ValueError("a list of sizes is damaged")
        sound = 0 < len(entry.global_size) == len(entry.pad) < 4 and min(entry.global_size) > 0
        if not (sound and entry.variants and entry.variants[0].right and entry.multiple > 0):
            raise ValueError("an entry has no sizes")
        return entry


def belongs(entry: Entry, macros: Macros) -> bool:
    """The kernel has the entry's options, apart from the macros that were tuned."""
    if not (tuned := entry.variants[0].macros):
        return entry.macros == macros
    return all(
        entry.macros.get(name) == macros.get(name)
        for name in {*entry.macros, *macros}
        if name not in tuned
    )


def source_id(code: str, macros: Macros) -> str:
    return digest_of(code, sorted(macros.items()))[:12]


def _size(text: str) -> Size:
    return tuple(map(int, text.split("x")))


_NAMES = [field.name for field in fields(Entry)]
_KEYS = ["builds" if name == "variants" else name for name in _NAMES]
_fields_of = operator.itemgetter(*_KEYS)
_TYPES = [get_origin(field.type) or field.type for field in fields(Entry)]
_TYPES[_NAMES.index("global_size")] = list  # as JSON gives it
