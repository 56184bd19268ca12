"""Brings headers into the main text, which is all that can be rewritten."""

import re
from dataclasses import replace

from autotune.kernel.code import Code
from autotune.kernel.inlining import inline_headers
from autotune.kernel.local_memory.presence import mentions_local
from autotune.kernel.local_memory.tokens import plain
from autotune.kernel.text import includes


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
    return replace(
        code, text=inline_headers(main, dict(zip(names, texts, strict=True))), headers=()
    )
