"""The program's devices, kernels and memory, seen through the layer. No driver is loaded here."""

import math
import struct
import sys
from dataclasses import dataclass
from typing import Any

import pyopencl as cl

from autotune.capturing.layer.wire import Getter, Question
from autotune.opencl.arguments import UNREADABLE, ImageLayout, Sampler, check_image_type


class _Object:
    def __init__(self, question: Question, getter: Getter, handle: int) -> None:
        self._question, self._getter, self.handle = question, getter, handle

    def _bytes(self, name: int) -> bytes:
        return self._question.info(self._getter, self.handle, name)

    def number(self, name: int) -> int:
        return int.from_bytes(self._bytes(name), sys.byteorder)

    def numbers(self, name: int, code: str) -> list[int]:
        return [number for (number,) in struct.iter_unpack(code, self._bytes(name))]

    def text(self, name: int) -> str:
        return self._bytes(name).partition(b"\0")[0].decode(errors="replace")


class Device(_Object):
    """Has those attributes of a pyopencl.Device that `describe` reads."""

    def __init__(self, question: Question, handle: int) -> None:
        super().__init__(question, Getter.DEVICE, handle)
        info = cl.device_info
        platform = _Object(question, Getter.PLATFORM, self.number(info.PLATFORM))
        self.platform = _Platform(platform.text(cl.platform_info.NAME))
        self.name, self.driver_version = self.text(info.NAME), self.text(info.DRIVER_VERSION)
        self.type, self.extensions = self.number(info.TYPE), self.text(info.EXTENSIONS)
        if "cl_amd_device_attribute_query" in self.extensions:
            self.board_name_amd = self.text(info.BOARD_NAME_AMD)
        self.max_compute_units = self.number(info.MAX_COMPUTE_UNITS)
        self.max_work_item_sizes = self.numbers(info.MAX_WORK_ITEM_SIZES, "N")
        self.max_work_group_size = self.number(info.MAX_WORK_GROUP_SIZE)
        self.local_mem_size = self.number(info.LOCAL_MEM_SIZE)
        self.global_mem_size = self.number(info.GLOBAL_MEM_SIZE)
        self.max_mem_alloc_size = self.number(info.MAX_MEM_ALLOC_SIZE)


@dataclass(frozen=True)
class _Platform:
    name: str


class Kernel(_Object):
    """Has as much of a pyopencl.Kernel as `read_limits` needs."""

    def __init__(self, question: Question, handle: int) -> None:
        super().__init__(question, Getter.KERNEL, handle)
        self.function_name = self.text(cl.kernel_info.FUNCTION_NAME)

    def get_work_group_info(self, name: int, device: Device) -> Any:
        raw = self._question.info(Getter.WORK_GROUP, self.handle, name, device.handle)
        if name == cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE:
            return [side for (side,) in struct.iter_unpack("N", raw)]
        return int.from_bytes(raw, sys.byteorder)


@dataclass(frozen=True)
class Memory:
    """A buffer or an image."""

    handle: int
    size: int  # without any padding of an image's rows
    image: ImageLayout | None
    unreadable: bool  # by the host
    span: tuple[int, int, int]  # see `check_spans`


def read_memory(question: Question, handle: int) -> Memory:
    """Raises ProblemError for an image of a type that cannot be tuned with."""
    memory, info = _Object(question, Getter.MEMORY, handle), cl.mem_info
    size, kind, layout = memory.number(info.SIZE), memory.number(info.TYPE), None
    whole, start = memory.number(info.ASSOCIATED_MEMOBJECT) or handle, memory.number(info.OFFSET)
    if kind != cl.mem_object_type.BUFFER:
        check_image_type(kind)
        image = _Object(question, Getter.IMAGE, handle)
        names = cl.image_info.WIDTH, cl.image_info.HEIGHT, cl.image_info.DEPTH
        shape = tuple(map(image.number, names[: 2 + (kind == cl.mem_object_type.IMAGE3D)]))
        layout = ImageLayout(shape, *image.numbers(cl.image_info.FORMAT, "I"))
        size = image.number(cl.image_info.ELEMENT_SIZE) * math.prod(shape)
    unreadable = bool(memory.number(info.FLAGS) & UNREADABLE)
    return Memory(handle, size, layout, unreadable, (whole, start, start + size))


def read_sampler(question: Question, handle: int) -> Sampler:
    sampler, info = _Object(question, Getter.SAMPLER, handle), cl.sampler_info
    modes = map(sampler.number, (info.ADDRESSING_MODE, info.FILTER_MODE))
    return Sampler(bool(sampler.number(info.NORMALIZED_COORDS)), *modes)
