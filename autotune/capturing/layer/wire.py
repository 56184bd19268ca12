"""The parent's end of what `c/layer.h` declares: questions, and the plans in shared memory."""

import ctypes
import mmap
import os
import resource
import socket
import struct
from enum import IntEnum, auto

from autotune.sizes import Size
from autotune.space.split import Part, split

_MOST_PLANS = 1 << 17
_CLOSE_ON_EXEC = 1
_BY_SCALARS, _OTHERS_SHIFT = 1, 1


class Topic(IntEnum):
    """What a question is about."""

    HELLO = auto()
    LAYER = auto()
    LOADER = auto()
    PLATFORM = auto()
    SOURCE = auto()
    BINARY = auto()
    COMPILE = auto()
    LINK = auto()
    EXPORT = auto()
    LAUNCH = auto()


class Kind(IntEnum):
    """Of a kernel's argument."""

    UNSET = 0
    VALUE = auto()
    NO_VALUE = auto()  # local memory, or a null buffer
    SVM = auto()
    MEMORY = auto()
    SAMPLER = auto()


class Getter(IntEnum):
    """The clGet...Info functions, by their place in the dispatch table."""

    PLATFORM = 1
    DEVICE = 3
    MEMORY = 20
    IMAGE = 21
    SAMPLER = 25
    KERNEL = 39
    WORK_GROUP = 40


class Question:
    """One connection from the layer. Its thread of the program waits until `answer`."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._stream = connection, connection.makefile("rb")
        peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("iII"))
        self.process, self.user, _ = struct.unpack("iII", peer)

    def close(self) -> None:
        self._stream.close()
        self._connection.close()

    def word(self) -> int:
        return int(struct.unpack("Q", self._read(8))[0])

    def blob(self) -> bytes:
        return self._read(self.word())

    def blobs(self) -> list[bytes]:
        return [self.blob() for _ in range(self.word())]

    def text(self) -> str:
        return os.fsdecode(self.blob())

    def info(self, getter: Getter, handle: int, name: int, device: int = 0) -> bytes:
        """Have the program ask its driver. Empty if that fails."""
        self._send(getter, handle, device, name)
        return self.blob()

    def answer(self, *parts: int | str) -> None:
        self._send(0, *parts)

    def _send(self, *parts: int | str) -> None:
        data = b""
        for part in parts:
            text = os.fsencode(part) if isinstance(part, str) else b""
            data += struct.pack("Q", len(text) if isinstance(part, str) else part) + text
        self._connection.sendall(data)

    def _read(self, size: int) -> bytes:
        if len(data := self._stream.read(size)) < size:
            raise ConnectionError("the program went away")
        return data


class Plan(ctypes.Structure):
    """What the layer does with one distinct launch, and what it has counted of it."""

    _fields_ = (
        ("count", ctypes.c_uint64),
        ("ask_after", ctypes.c_uint64),
        ("launches", ctypes.c_uint64),
        ("timed", ctypes.c_uint64),
        ("total_ns", ctypes.c_uint64),
        ("parts", ctypes.c_uint64 * 3 * 3 * 8),
    )
    number: int

    def change_to(self, global_size: Size, local_size: Size | None) -> None:
        parts = split(global_size, local_size) if local_size else [Part(global_size, (), ())]
        self.parts = tuple(map(tuple, parts))  # sides that are left out are 0
        self.count = len(parts)


class Plans:
    """The memory has no name, so nothing is left of it however this process ends."""

    def __init__(self) -> None:
        most_bytes = resource.getrlimit(resource.RLIMIT_FSIZE)[0] % 2**64  # memory counts as a file
        self._room = max(2, min(_MOST_PLANS, most_bytes // ctypes.sizeof(Plan)))
        self.size = self._room * ctypes.sizeof(Plan)
        # conda-forge's Python is built without os.memfd_create.
        file = ctypes.CDLL(None).memfd_create(b"autotune", _CLOSE_ON_EXEC)
        os.fchmod(file, 0o600)
        os.ftruncate(file, self.size)
        self.path, self._memory = path_of(file), mmap.mmap(file, self.size)
        self._count = 0
        self._spare = self.new()

    def new(self) -> Plan:
        """One that leaves launches as they are. Past the limit, all are the same one."""
        if self._count == self._room - 1:
            return self._spare
        self._count += 1  # from 1, as the layer takes 0 for none
        plan = Plan.from_buffer(self._memory, self._count * ctypes.sizeof(Plan))
        plan.number, plan.ask_after = self._count, 2**64 - 1
        return plan


def rule(by_scalars: bool, others: Plan | None) -> int:
    """How the layer is to tell a kernel's launches apart, and any plan for all further ones."""
    return _BY_SCALARS * by_scalars | (others.number if others else 0) << _OTHERS_SHIFT


def path_of(file: int) -> str:
    """Where another process of this user can open one of our files."""
    return f"/proc/{os.getpid()}/fd/{file}"
