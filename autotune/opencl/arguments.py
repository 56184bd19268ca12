"""The caller's arguments, checked against the kernel's signature and copied to the host."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from autotune.errors import ProblemError
from autotune.kernel.signature import ArgInfo, DType, dtype_of, lanes
from autotune.sizes import Size

Array = NDArray[Any]
TypeOf = Callable[[str], DType | None]

UNREADABLE = cl.mem_flags.HOST_NO_ACCESS | cl.mem_flags.HOST_WRITE_ONLY  # by the host

_ORDERS = {1: "R", 2: "RG", 4: "RGBA"}
_CHANNEL_TYPES = {
    "FLOAT": "f4", "HALF_FLOAT": "f2",
    "UNSIGNED_INT8": "u1", "UNSIGNED_INT16": "u2", "UNSIGNED_INT32": "u4",
    "SIGNED_INT8": "i1", "SIGNED_INT16": "i2", "SIGNED_INT32": "i4",
    "UNORM_INT8": "u1", "UNORM_INT16": "u2", "SNORM_INT8": "i1", "SNORM_INT16": "i2",
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Image:
    """An image that needs no context: pixels as ([depth,] height, width[, channels]).

    The format follows the array unless given; integers are not normalised.
    """

    pixels: Array
    channel_order: int | None = None
    channel_type: int | None = None


@dataclass(frozen=True)
class Sampler:
    """A sampler that needs no context."""

    normalized_coords: bool = False
    addressing_mode: int = cl.addressing_mode.CLAMP_TO_EDGE
    filter_mode: int = cl.filter_mode.NEAREST

    @classmethod
    def like(cls, other: Any) -> "Sampler":
        return cls(bool(other.normalized_coords), other.addressing_mode, other.filter_mode)


class Bytes(np.ndarray[Any, Any]):
    """A buffer's contents, whose type only the kernel's signature can tell."""


@dataclass(frozen=True)
class Local:
    size: int


@dataclass(frozen=True)
class ImageLayout:
    shape: Size  # width first
    channel_order: int
    channel_type: int

    def holding(self, raw: Array) -> Image:
        """The image whose pixels are these bytes."""
        name = cast(Any, cl.channel_type).to_string(self.channel_type)
        pixels = raw.view(_CHANNEL_TYPES.get(name, "u1")).reshape(*self.shape[::-1], -1)
        return Image(pixels, self.channel_order, self.channel_type)


@dataclass(frozen=True, eq=False)
class Data:
    """The contents of a buffer or an image."""

    array: Array
    image: ImageLayout | None = None
    record: DType | None = None  # how to compare it, where the array's own type does not say

    @cached_property
    def raw(self) -> Array:
        return np.ascontiguousarray(self.array).reshape(-1).view(np.uint8)

    @cached_property
    def zero(self) -> bool:
        """Zeros need not be sent or kept. Most other data gives itself away at once."""
        return not (self.raw[:65536].max() or self.raw.max())


Argument = Data | Local | Sampler | bytes | None

NULL_BUFFERS = bytes(8), Local(8)


def convert(value: Any, info: ArgInfo, type_of: TypeOf) -> Argument:
    is_typedef = dtype_of(info.type) is None  # perhaps of a sampler
    if info.kind == "buffer":
        return None if is_null(value) else _buffer(value, info, type_of)
    if info.kind == "image":
        return _image(value, info)
    if info.kind == "value" and not (is_typedef and isinstance(value, cl.Sampler | Sampler)):
        return _value(value, info, type_of)
    if info.kind == "local":
        return Local(local_bytes(value, info))
    if not isinstance(value, cl.Sampler | Sampler):
        raise _mismatch(info, value, "an autotune.Sampler or a pyopencl.Sampler")
    return Sampler.like(value)


def is_null(value: Any) -> bool:
    """OpenCL has two ways to pass a null buffer, which look like a scalar and like local memory."""
    return value is None or (isinstance(value, bytes | Local) and value in NULL_BUFFERS)


def is_plain_array(value: Any) -> bool:
    """As a buffer, it would go to the device just as it is."""
    return type(value) is np.ndarray and value.flags.c_contiguous and value.dtype.kind in "iufc"


def check_count(values: Sequence[Any], signature: Sequence[ArgInfo], kernel: str) -> None:
    if len(values) != len(signature):
        names = ", ".join(info.declaration for info in signature)
        raise ProblemError(
            f"{kernel} takes {len(signature)} arguments ({names}), but got {len(values)}. "
            "Give one for each."
        )


def local_bytes(value: Any, info: ArgInfo) -> int:
    if not isinstance(value, cl.LocalMemory | Local) or value.size < 1:
        raise _mismatch(info, value, "pyopencl.LocalMemory(bytes) (--arg 'local TYPE')")
    return int(value.size)


def read_memory(
    memory: Any, queue: cl.CommandQueue | None = None, **how: Any
) -> tuple[Array | Image, cl.Event]:
    """Copy a Buffer to bytes on the host, or an Image to ours. `how` goes to `enqueue_copy`."""
    queue = queue or cl.CommandQueue(memory.context)
    if isinstance(memory, cl.Image):
        check_image_type(memory.type)
        form, shape = memory.format, cast(Any, memory).shape
        raw = np.empty(math.prod(shape) * memory.element_size, np.uint8)
        event = cl.enqueue_copy(queue, raw, memory, origin=(0,) * len(shape), region=shape, **how)
        return ImageLayout(shape, form.channel_order, form.channel_data_type).holding(raw), event
    host = Bytes(memory.size, np.uint8)
    if memory.flags & UNREADABLE:
        hidden, memory = memory, cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, memory.size)
        how["wait_for"] = [cl.enqueue_copy(queue, memory, hidden, wait_for=how.get("wait_for"))]
    return host, cl.enqueue_copy(queue, host, memory, **how)


def check_image_type(kind: int) -> None:
    if kind not in (cl.mem_object_type.IMAGE2D, cl.mem_object_type.IMAGE3D):
        raise ProblemError("Only 2-D and 3-D images can be tuned with. Pass a buffer instead.")


def memory_key(value: Any) -> object:
    """Equal for two arguments that are one buffer."""
    if hasattr(value, "base_data") and not value.offset:  # a pyopencl Array
        value = value.base_data
    return ("memory", value.int_ptr) if isinstance(value, cl.MemoryObjectHolder) else id(value)


def widest_views(values: Sequence[Any]) -> list[Any]:
    """Arrays that begin at the start of one buffer are that buffer, so the longest is taken."""

    def length(value: Any) -> int:
        return int(value.nbytes if hasattr(value, "base_data") else getattr(value, "size", 0))

    on_device = [value for value in values if memory_key(value) != id(value)]
    widest = {memory_key(value): value for value in sorted(on_device, key=length)}

    def widened(value: Any) -> Any:
        whole = widest.get(memory_key(value), value)
        if not hasattr(value, "base_data") or length(whole) == length(value):
            return value
        count = length(whole) // value.dtype.itemsize
        return type(value)(value.queue or value.context, count, value.dtype, data=value.base_data)

    return list(map(widened, values))


def check_overlap(values: Sequence[Any]) -> None:
    spans = set()
    for value in values:
        if isinstance(value, cl.Buffer):
            parent: Any = value.get_info(cl.mem_info.ASSOCIATED_MEMOBJECT) or value
            spans.add((parent.int_ptr, value.offset, value.offset + value.size))
    check_spans(spans)


def check_spans(spans: Iterable[tuple[int, int, int]]) -> None:
    """Sub-buffers are copied apart, which would change the meaning of ones that overlap.

    Each span is a whole buffer's handle, a start and an end.
    """
    if any(a[0] == b[0] and a[2] > b[1] for a, b in itertools.pairwise(sorted(spans))):
        raise ProblemError("Two sub-buffers overlap. Pass the whole buffer and offsets instead.")


def _buffer(value: Any, info: ArgInfo, type_of: TypeOf) -> Data:
    if hasattr(value, "base_data"):
        value = value.with_queue(value.queue or cl.CommandQueue(value.context)).get()
    elif isinstance(value, cl.MemoryObjectHolder) and not isinstance(value, cl.Image):
        value = read_memory(value)[0]
    if isinstance(value, Bytes):
        dtype = type_of(info.type)
        raw = np.asarray(value)
        if dtype is not None and (lacking := -raw.nbytes % dtype.itemsize):  # as from a pool
            raw = np.pad(raw, (0, lacking))
        return Data(raw if dtype is None else raw.view(dtype))
    if not isinstance(value, np.ndarray) or value.dtype.hasobject or value.dtype.kind in "USMm":
        raise _mismatch(info, value, "an array of numbers, a Buffer or None")
    if not value.size or not value.dtype.isnative:
        raise _mismatch(info, value, "a non-empty array in native byte order, or None")
    wanted = dtype_of(info.type)
    if wanted is not None and not _may_point_at(lanes(wanted)[0][1], value.dtype):
        raise _mismatch(info, value, f"an array of {lanes(wanted)[0][1]}")
    # A Fortran-ordered array goes to the device as it lies in memory, as pyopencl sends it.
    array = value.T if value.flags.f_contiguous and not value.flags.c_contiguous else value
    # The fourth lane of a three-vector is undefined.
    spare_lane = (
        wanted is not None and info.type.endswith("3") and array.nbytes % wanted.itemsize == 0
    )
    return Data(array, record=wanted if spare_lane else None)


def _may_point_at(wanted: DType, given: DType) -> bool:
    types = {dtype for _, dtype, _ in lanes(given)}
    if len(types) != 1 or wanted.itemsize == 1:
        return True  # a struct, or a kernel that reads raw bytes
    (have,) = types
    if wanted.kind == "f":
        return have == wanted or (wanted.itemsize == 2 and have == np.uint16)
    return have.kind != "f" and have.itemsize in (1, wanted.itemsize)


def _image(value: Any, info: ArgInfo) -> Data:
    image = read_memory(value)[0] if isinstance(value, cl.Image) else value
    image = Image(image) if isinstance(image, np.ndarray) else image
    dimensions = {"image2d_t": 2, "image3d_t": 3}.get(info.type, 0)
    if isinstance(image, Image) and not info.type.startswith("image"):  # a typedef
        dimensions = max(2, image.pixels.ndim - 1)
    if isinstance(image, Image) and dimensions and image.pixels.ndim - dimensions in (0, 1):
        pixels = image.pixels
        order = _ORDERS.get(pixels.shape[-1] if pixels.ndim > dimensions else 1, "")
        kind = next((name for name, code in _CHANNEL_TYPES.items() if code == pixels.dtype), "")
        channel_order = image.channel_order or getattr(cl.channel_order, order, None)
        channel_type = image.channel_type or getattr(cl.channel_type, kind, None)
        if channel_order and channel_type and pixels.size:
            shape = pixels.shape[:dimensions][::-1]
            return Data(pixels, ImageLayout(shape, channel_order, channel_type))
    raise _mismatch(
        info, value, "a 2-D or 3-D image of 1, 2 or 4 channels, such as a float32 array"
    )


def _value(value: Any, info: ArgInfo, type_of: TypeOf) -> bytes:
    if isinstance(value, bytes):
        return value
    if isinstance(value, np.generic | np.ndarray):
        wanted = dtype_of(info.type)
        if wanted is not None and (
            value.nbytes != wanted.itemsize
            or (lanes(wanted)[0][1].kind == "f") != (lanes(value.dtype)[0][1].kind == "f")
        ):
            raise _mismatch(info, value, f"a plain number or a NumPy {info.type}")
        if value.nbytes > 32768:
            raise _mismatch(info, value, "a single value")
        return bytes(value.tobytes())
    numbers = list(value) if isinstance(value, list | tuple) else [value]
    if not all(isinstance(number, int | float) for number in numbers):
        raise _mismatch(info, value, "a number or a NumPy scalar")
    wanted = type_of(info.type)
    if wanted is None:
        raise _mismatch(info, value, "a NumPy scalar or record of that type")
    parts = lanes(wanted)
    base = parts[0][1]
    if len(numbers) != len(parts):
        raise _mismatch(info, value, f"{len(parts)} number(s)")
    if base.kind != "f":
        span = np.iinfo(base)
        if not all(isinstance(n, int) and span.min <= n <= span.max for n in numbers):
            raise _mismatch(info, value, f"a whole number from {span.min} to {span.max}")
    return np.array(numbers, base).tobytes().ljust(wanted.itemsize, b"\0")


def _mismatch(info: ArgInfo, value: Any, wanted: str) -> ProblemError:
    got = f"{value!r:.60}"
    if isinstance(value, np.ndarray):
        got = f"an array of {value.dtype} with shape {value.shape}"
    return ProblemError(f"For {info}, pass {wanted}, not {got}.")
