"""What the cache keeps of one tuning run. docs/cache-format.md describes each field."""

import math
import operator
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple, get_origin

from autotune.kernel.code import Macros, digest_of
from autotune.opencl.devices import DeviceInfo
from autotune.sizes import Size, format_size

_LISTING = re.compile(r"[0-9x:@. ]*")
_SIZE = r"[1-9]\d*(?:x[1-9]\d*){0,2}"
_RIGHT = rf"(?:{_SIZE}:(?!0\.0+(?!\d))\d+\.\d+(?:@{_SIZE})?(?: |$))*"
_SIZES = rf"(?:{_SIZE}(?: |$))*"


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
    right: str = ""  # best first
    wrong: str = ""

    @cached_property
    def seen(self) -> list[Seen]:
        self.check()
        result = []
        for word in self.right.split():
            measured, _, launch = word.partition("@")
            size, time_us = measured.split(":")
            result.append(Seen(_size(size), float(time_us), _size(launch) if launch else None))
        return result

    @cached_property
    def right_sizes(self) -> set[Size]:
        return {seen.local_size for seen in self.seen}

    @cached_property
    def wrong_sizes(self) -> set[Size]:
        return _sizes(self.wrong)

    def with_wrong(self, wrong: Collection[Size]) -> "Variant":
        right = " ".join(str(seen) for seen in self.seen if seen.local_size not in wrong)
        return Variant(self.macros, right, format_sizes({*wrong, *self.wrong_sizes}))

    def check(self) -> None:
        """Too slow to do for every entry at an application's first lookup."""
        if not (re.fullmatch(_RIGHT, self.right) and re.fullmatch(_SIZES, self.wrong)):
            raise ValueError("a list of sizes is damaged")


@dataclass
class Entry:
    # What ran, and where
    kernel: str
    code: str  # the digest of name, source, headers and flags
    macros: dict[str, str]  # those among the kernel's own options
    driver: str
    traits: dict[str, Any]  # of the device, to tell apart two with one name
    global_size: Size
    arguments: str  # see `arguments_digest`; empty if unknown
    free_integers: bool  # some of those are integers other than the global size, or may be
    comparison: str  # a digest of how the output was compared; empty for all of it, by default
    # What was seen
    variants: list[Variant]  # the winner is the first size of the first
    chosen: str  # a size that was set by hand; such an entry has no others
    as_fast: str  # right launches that the finals could not tell from the winner
    other_bits: str  # right launches whose bits differ from those of a reference that repeats
    disputed: str  # sizes that disagreed with nothing to say which is right
    went_wrong: bool  # a size or the default launch was wrong, crashed or hung, or sizes disagreed
    restricted: bool  # that, or the problem left some sizes out
    default_wins: bool  # None beats every size that divides the global size
    default_us: float  # 0 if there is no default launch that is right
    pad: list[bool]  # the axes on which padding was seen to work
    # What kind of kernel and problem it is
    kind: str  # "splittable", "blind", "group-aware", or "unknown" until the source is read
    grid: bool
    follows_size: bool  # arguments, macros or the grid depend on the local size
    required: bool  # the kernel has a reqd_work_group_size
    # Limits at the time
    kernel_limit: int  # or less, if the driver refused a size within it
    multiple: int
    local_bytes: int
    complete: bool
    tuned_at: str

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for runs that tuned the same thing, although perhaps on other inputs."""
        own, tuned = sorted(self.macros.items()), sorted(self.variants[0].macros)
        return self.code, str(own), str(tuned), self.driver, self.global_size, bool(self.chosen)

    @property
    def id(self) -> str:
        """Names the kernel with its options, in listings and reports."""
        return source_id(self.code, self.macros)

    @cached_property
    def disputed_sizes(self) -> set[Size]:
        return _sizes(self.disputed)

    @property
    def chosen_size(self) -> Size | None:
        return next(iter(_sizes(self.chosen)), None)

    @cached_property
    def wrong_sizes(self) -> set[Size]:
        """In any variant."""
        return set().union(*(variant.wrong_sizes for variant in self.variants))

    @property
    def launches_default(self) -> bool:
        """The default is faster than any size, padded ones included."""
        padded = (seen for seen in self.variants[0].seen[:1] if seen.launch_size)
        return self.default_wins and not any(seen.time_us < self.default_us for seen in padded)

    def time_us(self, size: Size | None, variant: Variant) -> float:
        """Of this size or the default launch; 0 unless it was seen right."""
        times = (seen.time_us for seen in variant.seen if seen.local_size == size)
        return next(times, 0) if size else self.default_us

    def fits(self, traits: Mapping[str, Any]) -> bool:
        """Nothing tells its device from one of that name with these traits. Memory does not count,
        as a CPU's figure changes with what is free.
        """
        known = [
            name for name in ("board", "compute_units") if name in self.traits and name in traits
        ]
        return all(self.traits[name] == traits[name] for name in known)

    def is_among(self, names: Collection[str]) -> bool:
        """By the kernel's name or its id. No names stand for all kernels."""
        return not names or self.kernel in names or self.id in names

    def belongs_to(self, macros: Macros) -> bool:
        """A kernel with these macros has the entry's options, apart from those that were tuned."""
        if not (tuned := self.variants[0].macros):
            return self.macros == macros
        names = {*self.macros, *macros} - tuned.keys()
        return all(self.macros.get(name) == macros.get(name) for name in names)

    def check(self) -> None:
        """Raise ValueError if a list of sizes is damaged."""
        _sizes(self.disputed)
        _sizes(self.chosen)
        for variant in self.variants:
            variant.check()

    def to_json(self) -> dict[str, Any]:
        variants = [{"macros": v.macros, "right": v.right, "wrong": v.wrong} for v in self.variants]
        values = dict(zip(_NAMES, _fields_of(vars(self)), strict=True))
        return values | {"global_size": list(self.global_size), "variants": variants}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Entry":
        """Raises ValueError, TypeError or KeyError for anything that is not an entry."""
        values = _fields_of(data)
        if len(data) != len(_NAMES) or list(map(type, values)) != _TYPES:
            raise ValueError("an entry has unexpected fields")
        entry = cls(*values)
        entry.global_size = tuple(entry.global_size)
        entry.variants = [Variant(**variant) for variant in data["variants"]]
        for own in entry.variants:
            if type(own.macros) is not dict or not _LISTING.fullmatch(own.right + own.wrong):
                raise ValueError("a list of sizes is damaged")
        sound = 0 < len(entry.global_size) == len(entry.pad) < 4 and min(entry.global_size) > 0
        if not (sound and entry.variants and entry.multiple > 0):
            raise ValueError("an entry has no sizes")
        return entry


def traits_of(device: DeviceInfo) -> dict[str, Any]:
    names = "type", "board", "compute_units", "global_bytes"
    return {name: getattr(device, name) for name in names}


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def source_id(code: str, macros: Macros) -> str:
    return digest_of(code, sorted(macros.items()))[:12]


def arguments_digest(
    global_size: Size, offset: Sequence[int] | None, values: Sequence[bytes | int | None]
) -> str:
    """Names a launch's scalars (as bytes), `__local` sizes and offset; other arguments are None.

    An integer that repeats the global size counts as that role, so that runs at two global sizes
    can be seen to have the same arguments.
    """
    roles = {math.prod(global_size): "N"} | dict(zip(global_size, "XYZ", strict=False))
    # A null buffer may look like either of these, and the signature leaves only one meaning.
    values = [None if value in (bytes(8), 8) else value for value in values]
    named = [
        roles.get(int.from_bytes(value, sys.byteorder), value) if type(value) is bytes else value
        for value in values
    ]
    return digest_of(named, list(map(int, offset)) if offset and any(offset) else None)[:12]


def format_sizes(sizes: Collection[Size]) -> str:
    return " ".join(map(format_size, sorted(sizes)))


def _sizes(text: str) -> set[Size]:
    if not re.fullmatch(_SIZES, text):
        raise ValueError("a list of sizes is damaged")
    return set(map(_size, text.split()))


def _size(text: str) -> Size:
    return tuple(map(int, text.split("x")))


_NAMES = [field.name for field in fields(Entry)]
_fields_of = operator.itemgetter(*_NAMES)
_TYPES = [get_origin(field.type) or field.type for field in fields(Entry)]
_TYPES[_NAMES.index("global_size")] = list  # as JSON gives it
