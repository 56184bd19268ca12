"""Kernel arguments from `--arg` flags."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from autotune.errors import ProblemError
from autotune.kernel.signature import DType, dtype_of, lanes
from autotune.opencl.arguments import Array
from autotune.opencl.capacity import require_memory
from autotune.opencl.devices import DeviceInfo
from autotune.sizes import Size

_FORMS = "TYPE[COUNT], TYPE[COUNT]=VALUE, FILE.npy, a number, 'local TYPE' or null"
_TYPED = re.compile(
    r"(?P<local>(?:__)?local\s+)?(?P<type>[a-z][a-z ]*\d*)\s*"
    r"(?:\[(?P<count>[^\]]*)\]\s*(?:=(?P<value>.+))?)?"
)


def parse_args(
    specs: Sequence[str], global_size: Size, seed: int, device: DeviceInfo | None
) -> list[Any]:
    names = dict(zip("xyz", global_size, strict=False)) | {"n": math.prod(global_size)}
    plans = [_plan(spec.strip(), names, (abs(seed), index)) for index, spec in enumerate(specs)]
    require_memory([size for size, _ in plans], device)
    return [make() for _, make in plans]


def _plan(spec: str, names: dict[str, int], seed: Sequence[int]) -> tuple[int, Callable[[], Any]]:
    """The argument's size in bytes and how to make it, so that too large a one is never made."""
    text = spec.lower()
    if text.endswith(".npy"):
        array = _load(spec)
        return array.nbytes, lambda: array
    if text == "null":
        return 0, lambda: None
    numbers = [_number(part, names) for part in text.split(",")]
    if None not in numbers:
        return 0, lambda: numbers[0] if len(numbers) == 1 else numbers
    found = _TYPED.fullmatch(text)
    dtype = dtype_of(found["type"]) if found else None
    if not found or dtype is None or not (found["local"] or found["count"]):
        raise ProblemError(f"Cannot read --arg {spec!r}. Write {_FORMS}, as in 'float[1024]'.")
    count = _number(found["count"], names) if found["count"] else 1
    if not isinstance(count, int) or count < 1:
        raise ProblemError(f"The count in --arg {spec!r} must be a whole number from 1 up.")
    size = count * dtype.itemsize
    if found["local"]:
        if found["count"]:
            return 0, lambda: cl.LocalMemory(size)
        return 0, lambda: lambda candidate: cl.LocalMemory(size * math.prod(candidate.local_size))
    base = lanes(dtype)[0][1]
    if not found["value"]:
        return size, lambda: _random(size // base.itemsize, base, seed).view(dtype)
    value = _number(found["value"], names)
    if value is None or not _fits(value, base):
        raise ProblemError(f"The value in --arg {spec!r} must be a number that fits its type.")
    length = size // base.itemsize
    return size, lambda: (np.full(length, value, base) if value else np.zeros(length, base)).view(
        dtype
    )


def _number(text: str, names: dict[str, int]) -> int | float | None:
    """A number or a product such as 4*X*Y, where X, Y, Z and N come from the global size."""
    factors: list[int | float] = []
    for word in map(str.strip, text.split("*")):
        try:
            if word in names:
                factors.append(names[word])
            elif re.fullmatch(r"[-+]?(0x[0-9a-f]+|[\d_]+)u?", word):
                factors.append(int(word.removesuffix("u"), 16 if "x" in word else 10))
            else:
                factors.append(float(word if "inf" in word else word.removesuffix("f")))
        except ValueError:
            return None
    return math.prod(factors)


def _fits(value: int | float, base: DType) -> bool:
    if base.kind == "f":
        return True
    return isinstance(value, int) and np.iinfo(base).min <= value <= np.iinfo(base).max


def _random(count: int, base: DType, seed: Sequence[int]) -> Array:
    """Floats from 0 to 1; integers from 0 to 255, so that sums and loop counts stay modest."""
    random = np.random.default_rng(seed)
    if base.kind == "f":
        return random.random(count, np.float64 if base.itemsize == 8 else np.float32).astype(
            base, copy=False
        )
    values = random.bit_generator.random_raw(-(-count // 8)).view(np.uint8)[:count]
    return values.view(base) if base.itemsize == 1 else values.astype(base)


def _load(path: str) -> Array:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        reason = getattr(error, "strerror", None) or "it is not a plain NumPy array"
        raise ProblemError(f"Cannot read {path}: {reason}. Write it with numpy.save.") from None
    return np.asarray(array)
