"""What the source says about work-groups."""

import re

from autotune.kernel.code import Code
from autotune.kernel.text import strip_comments


def uses_groups(code: Code) -> bool:
    """Only through these words can a kernel behave differently at another local size."""
    return _mentions(code, r"local|group|barrier|##|\basm|__builtin")


def uses_local_memory(code: Code) -> bool:
    return _mentions(code, r"\b(__)?local\b|LOCAL_MEM\b")


def has_size_hints(code: Code) -> bool:
    """Attributes that sway the driver's choice of a size."""
    return _mentions(code, r"_hint|intel_reqd")


def _mentions(code: Code, pattern: str) -> bool:
    texts = (code.text, *code.headers, *code.macros.values())
    return any(re.search(pattern, strip_comments(text)) for text in texts)
