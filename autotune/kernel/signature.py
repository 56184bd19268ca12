"""A kernel's signature, and OpenCL C types as NumPy types."""

import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pyopencl import cltypes

DType = np.dtype[Any]

_SCALARS = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4",
    "long": "i8", "ulong": "u8", "half": "f2", "float": "f4", "double": "f8",
}  # fmt: skip


@dataclass(frozen=True)
class ArgInfo:
    """How the kernel declares one argument."""

    index: int
    name: str
    type: str  # as the driver spells it, without the star
    space: str  # global, constant, local or private
    kind: Literal["buffer", "local", "image", "sampler", "value"]
    access: str = ""  # of an image; "read_only" for a pointer to const too

    def __str__(self) -> str:
        return f"argument {self.index} ({self.declaration})"

    @property
    def declaration(self) -> str:
        star = "*" if self.kind in ("buffer", "local") else ""
        return f"{self.type}{star} {self.name}"


def dtype_of(type_name: str) -> DType | None:
    """The NumPy type of a built-in scalar or vector type; None for a typedef or a struct."""
    name = re.sub(r"^unsigned\s*", "u", type_name.strip())
    found = re.fullmatch(r"([a-z]+)(2|3|4|8|16)?", name)
    if not found or found[1] not in _SCALARS:
        return None
    if not found[2]:
        return np.dtype(_SCALARS[found[1]])
    if found[1] == "half":  # pyopencl has no vectors of half
        return np.dtype([("s", "f2", (4 if found[2] == "3" else int(found[2]),))])
    vector: DType = getattr(cltypes, name)
    return vector


def lanes(dtype: DType, offset: int = 0, path: str = "") -> list[tuple[int, DType, str]]:
    """Offset, type and field path of each number in one record. Padding is left out."""
    if dtype.names and dtype.fields:
        fields = [(n, *dtype.fields[n][:2]) for n in dtype.names if not n.startswith("padding")]
        return [lane for n, t, at in fields for lane in lanes(t, offset + at, f"{path}.{n}")]
    if dtype.subdtype or dtype.kind in "cV":
        part = np.dtype(f"f{dtype.itemsize // 2}" if dtype.kind == "c" else "u1")
        part = dtype.subdtype[0] if dtype.subdtype else part
        starts = enumerate(range(offset, offset + dtype.itemsize, part.itemsize))
        return [lane for n, at in starts for lane in lanes(part, at, f"{path}[{n}]")]
    return [(offset, dtype, path)]
