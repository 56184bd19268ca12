"""What each of the program's OpenCL programs is made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from autotune.cache import binaries
from autotune.capturing.layer import app_caches
from autotune.errors import ProblemError
from autotune.kernel import linking
from autotune.kernel.code import Code
from autotune.kernel.inlining import inline_headers
from autotune.opencl import private

UNKNOWN_SOURCE = "its source is unknown"


@dataclass(frozen=True)
class _Program:
    text: str | None = None  # which it can be built from, again and again
    code: Code | None = None  # of its last build
    reason: str = UNKNOWN_SOURCE  # why there is no code


class Programs:
    """Each method gives the number by which the layer names a program from then on."""

    def __init__(self, may_refuse: bool) -> None:
        """`may_refuse` a binary, to have a library that cached it show the source."""
        self._may_refuse = may_refuse
        self._programs = [_Program()]
        self._numbers: dict[object, int] = {}

    def code(self, number: int, kernel: str) -> Code:
        """Raises ProblemError if it is unknown."""
        program = self._programs[number]
        if not program.code:
            raise ProblemError(program.reason)
        return linking.kernel_of(program.code, kernel)

    def from_source(self, pieces: Sequence[bytes]) -> int:
        text = b"".join(piece.partition(b"\0")[0] for piece in pieces).decode(errors="replace")
        return self._number(_Program(private.without_cache_marker(text)))

    def from_binaries(self, blobs: Sequence[bytes]) -> int | None:
        """There is one for each device. None to refuse them."""
        codes = list(map(binaries.recall, blobs))
        if codes[0] and all(code and code.identity == codes[0].identity for code in codes):
            return self._number(_Program(code=codes[0]))
        if source := app_caches.source_of(blobs[0]):
            return self.from_source([source])
        return None if self._may_refuse and app_caches.would_rebuild(blobs[0]) else 0

    def compile(self, number: int, options: str, headers: Mapping[str, int], folder: Path) -> int:
        """`headers` are programs by their name in an `#include`. `folder` is the working one."""
        if (text := self._programs[number].text) is None:
            return number
        texts = {name: self._programs[header].text or "" for name, header in headers.items()}
        try:
            whole = inline_headers(text, texts) if texts else text
            return self._number(_Program(text, Code.as_built(whole, [options], folder)))
        except ProblemError as error:
            return self._number(_Program(text, reason=str(error)))

    def link(self, options: str, numbers: Sequence[int]) -> int:
        codes = [code for number in numbers if (code := self._programs[number].code)]
        if not codes or len(codes) < len(numbers):
            return 0
        return self._number(_Program(code=linking.link(codes, options.split())))

    def export(self, number: int, blobs: Sequence[bytes]) -> None:
        if code := self._programs[number].code:
            for blob in filter(None, blobs):
                binaries.remember(blob, code)

    def _number(self, program: _Program) -> int:
        """A program that is made again keeps its number, and so the answers for its launches."""
        key = program.text, program.reason, program.code and program.code.identity
        if key not in self._numbers:
            self._numbers[key] = len(self._programs)
            self._programs.append(program)
        return self._numbers[key]
