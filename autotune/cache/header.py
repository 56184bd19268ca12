"""The cache as a C99 header."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template

from autotune.cache.entry import Entry
from autotune.cache.store import DeviceCache
from autotune.cache.table import measured_size
from autotune.sizes import Size, three


@dataclass(frozen=True)
class Header:
    text: str
    count: int
    left_out: list[str]


def make_header(caches: Iterable[DeviceCache]) -> Header:
    """C cannot see a kernel's source, so a name that stands for two kernels gets no answer."""
    named: dict[tuple[str, str], list[tuple[str, Entry]]] = {}
    for cache in caches:
        for entry in cache.entries:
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
        elif any(entry.builds[0].macros or entry.grid for entry in entries):
            left_out.append(f"{kernel} on {device}: its sizes need macros or a grid")
        else:
            for global_size, size in _sizes(entries):
                rows[device.encode(), kernel.encode(), len(size), three(global_size)] = three(size)
    lines = [
        f"    {{{_literal(device)}, {_literal(kernel)}, {axes}, "
        f"{_array(whole)}, {_array(size)}}},\n"
        for (device, kernel, axes, whole), size in sorted(rows.items())
    ]
    template = Template(Path(__file__).with_name("header.h").read_text())
    return Header(template.substitute(rows="".join(lines)), len(lines), left_out)


def _sizes(entries: Sequence[Entry]) -> Iterable[tuple[Size, Size]]:
    """From the newest driver only: a size may have become illegal since an older one."""
    wrong = {size for entry in entries for size in entry.builds[0].wrong_sizes}
    restricted = any(entry.restricted for entry in entries)
    for entry in entries:
        size = measured_size(entry.builds[0], entry.global_size, wrong)
        if size and entry.driver == entries[-1].driver and (restricted or not entry.default_wins):
            yield entry.global_size, size


def _array(size: Size) -> str:
    return f"{{{', '.join(f'{side}u' for side in size)}}}"


def _literal(text: bytes) -> str:
    """Octal escapes for all but plain characters: quotes, trigraphs and comment marks too."""
    return '"' + re.sub(rb"[^\w ().,@:+-]", lambda m: b"\\%03o" % m[0][0], text).decode() + '"'
