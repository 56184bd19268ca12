"""The cache as a C99 header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template

from autotune.cache import store
from autotune.cache.entry import Entry
from autotune.cache.trust import sizes_without_source
from autotune.errors import StorageError
from autotune.sizes import Size, three


@dataclass(frozen=True)
class Header:
    text: str
    count: int
    left_out: list[str]

    def write(self, path: Path) -> None:
        try:
            path.write_text(self.text)
        except OSError as error:
            raise StorageError(
                f"Cannot write {path}: {error.strerror}. Name another file."
            ) from None


def make_header(only: Sequence[str]) -> Header:
    """C cannot see a kernel's source, so a name that stands for two kernels gets no answer.

    `only` names the kernels to include, if not all.
    """
    named: dict[tuple[str, str], list[tuple[str, Entry]]] = {}
    for cache in filter(None, map(store.read_whole, store.cache_files())):
        for entry in (entry for entry in cache.entries if entry.is_among(only)):
            named.setdefault((cache.device, entry.kernel), []).append((cache.platform, entry))
    rows: dict[tuple[bytes, bytes, int, Size], Size] = {}
    left_out = []
    for (device, kernel), found in named.items():
        entries = sorted((entry for _, entry in found), key=lambda entry: entry.tuned_at)
        ids = sorted({entry.id for entry in entries})
        if len(ids) > 1:
            left_out.append(
                f"{kernel} on {device}: several sources; choose with --only {' or '.join(ids)}"
            )
        elif len({platform for platform, _ in found}) > 1:
            left_out.append(f"{kernel} on {device}: two platforms name their device so")
        elif any(entry.variants[0].macros or entry.grid for entry in entries):
            left_out.append(f"{kernel} on {device}: its sizes need macros or a grid")
        else:
            for global_size, size in sizes_without_source(entries):
                rows[device.encode(), kernel.encode(), len(size), three(global_size)] = three(size)
    lines = [
        f"    {{{_literal(device)}, {_literal(kernel)}, {axes}, "
        f"{_array(whole)}, {_array(size)}}},\n"
        for (device, kernel, axes, whole), size in sorted(rows.items())
    ]
    template = Template(Path(__file__).with_name("header.h").read_text())
    return Header(template.substitute(rows="".join(lines)), len(lines), left_out)


def _array(size: Size) -> str:
    return f"{{{', '.join(f'{side}u' for side in size)}}}"


def _literal(text: bytes) -> str:
    """Octal escapes for all but plain characters: quotes, trigraphs and comment marks too."""
    return '"' + re.sub(rb"[^\w ().,@:+-]", lambda m: b"\\%03o" % m[0][0], text).decode() + '"'
