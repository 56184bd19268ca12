"""Putting headers into the text that includes them."""

import re
from collections.abc import Mapping
from pathlib import PurePath

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]', re.MULTILINE)
_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)


def inline_headers(text: str, headers: Mapping[str, str]) -> str:
    """`headers` go by the name in the `#include`, or by its last part. Other includes stay."""
    guarded = {name: _guarded(headers[name], number) for number, name in enumerate(headers)}
    return _inlined(text, guarded)


def _guarded(text: str, number: int) -> str:
    """`#pragma once` means nothing in the main text."""
    if not _ONCE.search(text):
        return text
    guard = f"AUTOTUNE_HEADER_{number}"
    return f"#ifndef {guard}\n#define {guard}\n{_ONCE.sub('', text)}\n#endif"


def _inlined(text: str, headers: Mapping[str, str]) -> str:
    def contents(include: re.Match[str]) -> str:
        name = include[1] if include[1] in headers else PurePath(include[1]).name
        if name not in headers:
            return include[0]
        # Where headers include each other, their guards would leave nothing the second time.
        return _inlined(headers[name], {**headers, name: ""}) + "\n"

    return _INCLUDE.sub(contents, text)
