"""Brings headers into the main text, which is all that can be rewritten."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from autotune.kernel.code import Code
from autotune.kernel.local_memory.presence import mentions_local
from autotune.kernel.local_memory.tokens import plain
from autotune.kernel.text import includes

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]', re.MULTILINE)
_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)


def with_kernels_of_headers(code: Code) -> Code:
    """Unchanged unless a header may have a kernel with local arrays, which would not compile."""
    texts = [plain(header) for header in code.headers]
    if not any(mentions_local(text) and re.search("(?i)kernel", text) for text in texts):
        return code
    main = plain(code.text)
    names = [path.name for path in code.header_paths()]
    is_computed = any("" in includes(text) for text in (main, *texts))
    if is_computed or not len(set(names)) == len(names) == len(texts):
        return code  # only the compiler knows which file is meant
    headers = {name: _guarded(texts[number], number) for number, name in enumerate(names)}
    return replace(code, text=_inlined(main, headers), headers=())


def _guarded(text: str, number: int) -> str:
    """`#pragma once` means nothing in the main text."""
    if not _ONCE.search(text):
        return text
    guard = f"AUTOTUNE_HEADER_{number}"
    return f"#ifndef {guard}\n#define {guard}\n{_ONCE.sub('', text)}\n#endif"


def _inlined(text: str, headers: Mapping[str, str]) -> str:
    def contents(include: re.Match[str]) -> str:
        name = Path(include[1]).name
        if name not in headers:
            return include[0]
        # Where headers include each other, their guards would leave nothing the second time.
        return _inlined(headers[name], {**headers, name: ""}) + "\n"

    return _INCLUDE.sub(contents, text)
