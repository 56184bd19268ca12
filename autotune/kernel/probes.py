"""Kernels added to the user's code, which ask the compiler and the driver what they make of it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from autotune.kernel.code import Code
from autotune.kernel.signature import ArgInfo
from autotune.kernel.text import find_definition, strip_comments

SIZE_PROBE = "autotune_probe"
TYPE_PROBE = "autotune_type"

_SIZE_ARGUMENT = "__global uint *autotune_size"
# The test is one that the compiler cannot decide, so the body stays in the code.
_REPORT_SIZE = (
    "if (autotune_size[3]) {"
    " if (get_group_id(0) + get_group_id(1) + get_group_id(2) == 0) {"
    " autotune_size[0] = get_local_size(0); autotune_size[1] = get_local_size(1);"
    " autotune_size[2] = get_local_size(2); }"
    " return; }"
)
_REPORT_TYPE = """
__kernel void {name}(__global {type} *values, __global int *size) {{
    *size = sizeof({type});
    values[0] = ({type})(0.5f);
    values[1] = ({type})(-1) / ({type})(2);
}}
"""


def with_size_probe(code: Code) -> Code | None:
    """With a copy of the kernel that reports its group's size and returns before its body."""
    if not (kernel := find_definition(code.text, code.name)):
        return None
    arguments = ", ".join(filter(None, [kernel.arguments, _SIZE_ARGUMENT]))
    head = f"{kernel.head} {SIZE_PROBE}({arguments}){kernel.attributes}"
    copy = f"\n{head}{{{_REPORT_SIZE}{kernel.body}}}\n"
    return replace(code, text=code.text[: kernel.end] + copy + code.text[kernel.end :])


def with_size_wrapper(code: Code, signature: Sequence[ArgInfo]) -> Code | None:
    """The same for a kernel that a macro makes or a header holds. Hints would not carry over."""
    if has_size_hints(code):
        return None
    declared = ", ".join([*map(_declaration, signature), _SIZE_ARGUMENT])
    passed = ", ".join(f"autotune_{info.index}" for info in signature)
    body = f"{_REPORT_SIZE} {code.name}({passed});"
    return replace(code, text=f"{code.text}\n__kernel void {SIZE_PROBE}({declared}) {{ {body} }}\n")


def with_type_probe(code: Code, type_name: str) -> Code:
    """With a kernel that writes the type's size, and 0.5 and -1 / 2 as that type."""
    return replace(code, text=code.text + _REPORT_TYPE.format(name=TYPE_PROBE, type=type_name))


def has_size_hints(code: Code) -> bool:
    """Attributes that sway the driver's choice of a size."""
    return any(re.search(r"_hint|intel_reqd", strip_comments(text)) for text in code.texts)


def _declaration(info: ArgInfo) -> str:
    if info.kind in ("buffer", "local"):
        return f"__{info.space} {info.type} *autotune_{info.index}"
    return f"{info.access} {info.type} autotune_{info.index}"


def without_sampler_typedefs(code: Code) -> Code:
    """Each becomes a macro, so that the driver sees the type's own name."""
    typedef = re.compile(r"^[ \t]*typedef\s+sampler_t\s+(\w+)\s*;\n?", re.MULTILINE)
    return replace(code, text=typedef.sub(r"#define \1 sampler_t\n", code.text))
