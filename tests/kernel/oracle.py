"""What clang's IR shows that each kernel of one build can reach. Shares no code with the analysis."""

import re
import shutil
import subprocess
from dataclasses import dataclass

CLANG = shutil.which("clang")

_COMMAND = "-x cl -target spir64 -O0 -S -emit-llvm -w -fgnu89-inline -o - -"
_FUNCTION = re.compile(r"^define ([^@\n]*)@([\w.$]+)(\(.*?^})", re.MULTILINE | re.DOTALL)
_VARIABLE = re.compile(r"^@([\w.$]+) = (.*)", re.MULTILINE)
_SYMBOL = re.compile(r"@([\w.$]+)")
_GROUP_BUILTIN = re.compile(r"local|group|barrier|fence|enqueue")
_GROUP_TEXT = re.compile(r"addrspace\(3\)|reqd_\w*group_size|\basm ")
_WHOLE_LAUNCH = re.compile(r"get_global_(size|offset|linear_id)")


@dataclass(frozen=True)
class Truth:
    group_aware: bool
    splittable: bool
    local_memory: bool


def judge(text, options=()):
    """The truth for each kernel's name; None if the build fails."""
    command = [CLANG, *_COMMAND.split(), *options]
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=120)
    if done.returncode:
        return None
    functions = _FUNCTION.findall(done.stdout)
    bodies = dict(_VARIABLE.findall(done.stdout)) | {name: body for _, name, body in functions}
    return {name: _truth(name, bodies) for head, name, _ in functions if "spir_kernel" in head}


def _truth(kernel, bodies):
    reached, pending = {kernel}, [kernel]
    while pending:
        fresh = set(_SYMBOL.findall(bodies.get(pending.pop(), ""))) - reached
        reached |= fresh
        pending += fresh
    text = " ".join(bodies.get(name, "") for name in reached)
    builtins = " ".join(reached - bodies.keys())
    aware = bool(_GROUP_BUILTIN.search(builtins) or _GROUP_TEXT.search(text))
    return Truth(aware, not aware and not _WHOLE_LAUNCH.search(builtins), "addrspace(3)" in text)
