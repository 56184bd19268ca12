"""A copy of the code whose local memory lies in a global buffer, where overruns can be seen.

`prelude.h` turns `__local` into `__global`. A declaration that is not rewritten then
fails to compile, so what this package misreads gives no verdict rather than a wrong one.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from autotune.kernel.code import Code
from autotune.kernel.local_memory.headers import with_kernels_of_headers
from autotune.kernel.local_memory.outline import Outline
from autotune.kernel.local_memory.rewriter import Rewriter
from autotune.kernel.signature import ArgInfo

_WRAPPER = """
AUTOTUNE_END_INLINED
__kernel void autotune_guarded({declared}) {{
    AUTOTUNE_PARAMETER = autotune_find(autotune_scratch, autotune_runs);
    if (autotune_watch->group == autotune_group()) {{
        {name}({passed});
        AUTOTUNE_LEAVE;
    }}
}}
"""


@dataclass(frozen=True)
class GuardedCopy:
    """Its kernel takes the buffer, the runs of groups, then all arguments but the local ones."""

    code: Code
    arrays: tuple[str, ...]  # the names of the local arguments, then of the declarations
    may_wait: bool  # a group may wait for an earlier one


def guarded_copy(code: Code, signature: Sequence[ArgInfo], check_accesses: bool) -> GuardedCopy:
    """Without `check_accesses` far less is rewritten, and only writes can be seen."""
    outline = Outline(with_kernels_of_headers(code))
    arguments = [info.name for info in signature if info.kind == "local"]
    rewriter = Rewriter(outline, arguments)
    text = rewriter.rewrite(check_accesses)
    prelude = Path(__file__).with_name("prelude.h").read_text()
    wrapper = _wrapper(code.name, signature, bool(outline.definitions(code.name)))
    copy = replace(
        code,
        text=f"{prelude}#line 1\n{text}\n{wrapper}",
        name="autotune_guarded",
        flags=tuple(flag for flag in code.flags if flag != "-Werror"),
    )
    may_wait = re.search(r"\batom(ic)?_|\bvolatile\b|_fence\b", outline.everything)
    return GuardedCopy(copy, tuple(rewriter.arrays), bool(may_wait))


def _wrapper(name: str, signature: Sequence[ArgInfo], takes_record: bool) -> str:
    declared = ["__global char *autotune_scratch", "ulong4 autotune_runs"]
    passed = ["autotune_watch"] if takes_record else []
    slots = 0
    for info in signature:
        if info.kind == "local":
            passed.append(f"autotune_slot(autotune_watch, {slots})")
            slots += 1
            continue
        kind = f"__{info.space} void *" if info.kind == "buffer" else f"{info.access} {info.type}"
        declared.append(f"{kind} autotune_{info.index}")
        passed.append(f"autotune_{info.index}")
    return _WRAPPER.format(name=name, declared=", ".join(declared), passed=", ".join(passed))
