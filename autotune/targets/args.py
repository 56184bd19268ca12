"""Kernel arguments from `--arg` flags."""

import functools
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from autotune.errors import ProblemError
from autotune.kernel.signature import DType, dtype_of, lanes
from autotune.opencl.arguments import Array, Image, Sampler
from autotune.opencl.capacity import require_memory
from autotune.opencl.devices import DeviceInfo
from autotune.targets.expressions import Expression
from autotune.targets.scope import Follower, Scope

_FORMS = (
    "TYPE[COUNT], TYPE[COUNT]=VALUE, FILE.npy, a number, 'local TYPE', 'image TYPE[WIDTH,HEIGHT]', "
    "sampler or null"
)
_PREFIX = re.compile(
    r"(?:(?P<local>(?:__)?local)|(?P<image>image(?:[23]d)?(?:_t)?))\s+(?P<norm>[us]?norm\s+)?|",
    re.I,
)
_TYPED = re.compile(
    r"(?P<type>[a-z][a-z ]*\d*)\s*(?:\[(?P<count>.*)\]\s*(?:=(?P<value>.+))?)?", re.I
)
_ADDRESSING = ("none", "clamp", "clamp_to_edge", "repeat", "mirrored_repeat")
_NORMALISED = {"u1": "UNORM_INT8", "u2": "UNORM_INT16", "i1": "SNORM_INT8", "i2": "SNORM_INT16"}
_KEPT_ARRAYS = 8  # of an argument that follows the size, so that each is uploaded once


class _Plan(NamedTuple):
    """An argument's size in bytes and how to make it, so that too large a one is never made."""

    size: int
    make: Callable[[], Any]


class _Spec(NamedTuple):
    expressions: Sequence[Expression]
    plan: Callable[..., _Plan]  # from their values


def parse_args(
    specs: Sequence[str], scope: Scope, seed: int, device: DeviceInfo | None
) -> list[Any]:
    """Each argument, or a function of the candidate where its expressions name the local size."""
    plans = []
    for index, text in enumerate(specs):
        spec = _parse(text.strip(), scope, (abs(seed), index))
        if any(map(scope.follows_size, spec.expressions)):
            follower = _follower(text, spec, scope, device)
            plans.append(_Plan(0, functools.partial(_itself, follower)))
        else:
            plans.append(spec.plan(*(expression(scope.fixed) for expression in spec.expressions)))
    require_memory([plan.size for plan in plans], device)
    return [plan.make() for plan in plans]


def _follower(text: str, spec: _Spec, scope: Scope, device: DeviceInfo | None) -> Follower:
    @functools.lru_cache(_KEPT_ARRAYS)
    def make(*values: Any) -> Any:
        plan = spec.plan(*values)
        if plan.size:
            require_memory([plan.size], device)
        return plan.make()

    return Follower(text, lambda c: make(*(scope.value(each, c) for each in spec.expressions)))


def _parse(text: str, scope: Scope, seed: Sequence[int]) -> _Spec:
    option, words = f"--arg {text!r}", text.lower().split()
    if words == ["null"]:
        return _constant(None)
    if words[:1] in (["sampler"], ["sampler_t"]):
        return _constant(_sampler(words[1:], option))
    prefix = _PREFIX.match(text)
    assert prefix
    rest, is_normalised = text[prefix.end() :], bool(prefix["norm"])
    if rest.lower().endswith(".npy") and not prefix["local"]:
        array = _load(rest)
        return _constant(
            _image(array, is_normalised, option) if prefix["image"] else array, array.nbytes
        )
    typed = _TYPED.fullmatch(rest)
    dtype = dtype_of(typed["type"].lower()) if typed else None
    if not (prefix[0] or dtype is not None or "[" in text):
        try:
            return _Spec(
                [scope.parse(text, "--arg")], lambda value: _Plan(0, lambda: _scalar(value))
            )
        except ProblemError as error:
            raise ProblemError(f"{error} Write {_FORMS}.") from None
    if not typed or dtype is None or not (prefix["local"] or typed["count"]):
        raise ProblemError(f"Cannot read {option}. Write {_FORMS}, as in 'float[1024]'.")
    count = scope.parse(typed["count"] or "L", option)
    if prefix["local"]:
        return _Spec([count], lambda n: _local(dtype.itemsize * _sides(n, (1,), option)[0]))

    def plan(sides: Any, value: Any = None) -> _Plan:
        shape = _sides(sides, (2, 3) if prefix["image"] else (1,), option)
        size, base = math.prod(shape) * dtype.itemsize, lanes(dtype)[0][1]
        if not (value is None or _fits(value, base)):
            raise ProblemError(f"The value in {option} must be a number that fits its type.")

        def make() -> Any:
            flat = _filled(size // base.itemsize, base, value, seed)
            if prefix["image"]:
                return _image(flat.reshape(*shape[::-1], -1), is_normalised, option)
            return flat.view(dtype)

        return _Plan(size, make)

    return _Spec([count, *(scope.parse(v, option) for v in [typed["value"]] if v)], plan)


def _constant(value: Any, size: int = 0) -> _Spec:
    return _Spec([], lambda: _Plan(size, lambda: value))


def _itself(value: Any) -> Any:
    return value


def _scalar(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value


def _local(size: int) -> _Plan:
    return _Plan(0, lambda: cl.LocalMemory(size))


def _sides(value: Any, lengths: Sequence[int], option: str) -> tuple[int, ...]:
    sides = value if isinstance(value, tuple) else (value,)
    if len(sides) not in lengths or not all(isinstance(n, int) and n >= 1 for n in sides):
        wanted = (
            "one whole number, such as X*Y,"
            if 1 in lengths
            else "WIDTH,HEIGHT or WIDTH,HEIGHT,DEPTH,"
        )
        raise ProblemError(f"The count in {option} must be {wanted} from 1 up, but is {value}.")
    return sides


def _image(pixels: Array, is_normalised: bool, option: str) -> Image:
    if not is_normalised:
        return Image(pixels)
    if not (name := _NORMALISED.get(pixels.dtype.str[1:])):
        raise ProblemError(f"In {option}, `norm` needs char, uchar, short or ushort pixels.")
    return Image(pixels, channel_type=getattr(cl.channel_type, name))


def _sampler(words: Sequence[str], option: str) -> Sampler:
    known = ("normalized", "nearest", "linear", *_ADDRESSING)
    if not {*words} <= {*known}:
        raise ProblemError(f"Cannot read {option}. After `sampler` may come: {', '.join(known)}.")
    addressing = next((word for word in words if word in _ADDRESSING), "clamp_to_edge")
    filtering = cl.filter_mode.LINEAR if "linear" in words else cl.filter_mode.NEAREST
    return Sampler(
        "normalized" in words, getattr(cl.addressing_mode, addressing.upper()), filtering
    )


def _fits(value: Any, base: DType) -> bool:
    if base.kind == "f":
        return isinstance(value, int | float)
    return isinstance(value, int) and np.iinfo(base).min <= value <= np.iinfo(base).max


def _filled(count: int, base: DType, value: float | None, seed: Sequence[int]) -> Array:
    """With no value: floats from 0 to 1, or integers up to 255, to keep sums and loops modest."""
    if value is not None:
        return np.full(count, value, base) if value else np.zeros(count, base)
    random = np.random.default_rng(seed)
    if base.kind == "f":
        floats = random.random(count, np.float64 if base.itemsize == 8 else np.float32)
        return floats.astype(base, copy=False)
    values = random.bit_generator.random_raw(-(-count // 8)).view(np.uint8)[:count]
    return values.view(base) if base.itemsize == 1 else values.astype(base)


def _load(path: str) -> Array:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        reason = getattr(error, "strerror", None) or "it is not a plain NumPy array"
        raise ProblemError(f"Cannot read {path}: {reason}. Write it with numpy.save.") from None
    return np.asarray(array)
