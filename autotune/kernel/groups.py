"""What the source says about work-groups."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import lru_cache

from autotune.kernel import builtin_names as builtin
from autotune.kernel.code import Code
from autotune.kernel.declarations import Declaration, declarations_of
from autotune.kernel.includes import Headers
from autotune.kernel.preprocessor import preprocess
from autotune.kernel.tokens import MARKS, UNSET, Budget, Doubt

# Any other option may bring in code or change the language; C++ calls functions unseen.
_HARMLESS_FLAG = re.compile(r"-cl-(?!std=(?i:.*c\+\+))[\w=.,+-]+|-w|-W[\w=-]+|-g|-O\w?")

_Pairs = tuple[tuple[str, str], ...]
_Unit = tuple[str, tuple[str, ...], tuple[str, ...], _Pairs]  # text, headers, folders, macros


@dataclass(frozen=True)
class GroupUse:
    """What one kernel can tell about its launch. Any doubt counts as group-aware."""

    group_aware: bool
    splittable: bool  # blind, and never reads the global size, offset or linear id
    reason: str  # why it is group-aware, or else why it is not splittable, or else ""
    local_memory: bool  # may reach local memory

    @property
    def kind(self) -> str:
        return "group-aware" if self.group_aware else "splittable" if self.splittable else "blind"


def analyse(code: Code, other_macros: Iterable[tuple[str, str]] = ()) -> GroupUse:
    """Judge the kernel `code.name` by all that it can reach, on every `#if` branch.

    `other_macros` are further (name, value) definitions that builds may be given.
    """
    units = [code, *code.linked]
    for flag in [*(flag for unit in units for flag in unit.flags), *code.link_flags]:
        if not _HARMLESS_FLAG.fullmatch(flag):
            return _in_doubt(f"it is built with {flag}, whose effect is unknown")
    sources = tuple((u.text, u.headers, u.include_dirs, tuple(u.macros.items())) for u in units)
    try:
        program = _read(sources, tuple(other_macros))
    except Doubt as doubt:
        return _in_doubt(str(doubt))
    except RecursionError:
        return _in_doubt("its macros, headers or #if branches nest too deeply to follow")
    if code.name not in program.defined:
        return _in_doubt(f"no definition of {code.name or 'the kernel'} was found")

    reasons: dict[_Sign, str] = {}
    for declaration, name in program.reach(code.name):
        through = "" if name == code.name else f", through {name}"
        for sign, reason in _signs(declaration, program):
            reasons.setdefault(sign, reason + through)
    if not reasons:
        return GroupUse(group_aware=False, splittable=True, reason="", local_memory=False)
    return GroupUse(
        group_aware=min(reasons) is not _Sign.WHOLE_LAUNCH,
        splittable=False,
        reason=reasons[min(reasons)],
        local_memory=_Sign.LOCAL_MEMORY in reasons or _Sign.UNKNOWN in reasons,
    )


class _Sign(IntEnum):
    """What a name may reveal, with the best reason to give first."""

    GROUP = auto()
    LOCAL_MEMORY = auto()
    UNKNOWN = auto()
    WHOLE_LAUNCH = auto()


class _Program:
    """The declarations of a source, by name."""

    def __init__(self, declarations: list[Declaration]) -> None:
        self.defined = {name for declaration in declarations for name in declaration.defines}
        self.types = {name for declaration in declarations for name in declaration.types}
        self._functions: dict[str, list[Declaration]] = defaultdict(list)
        self._data: dict[str, list[Declaration]] = defaultdict(list)
        for declaration in declarations:
            index = self._functions if declaration.is_function else self._data
            for name in declaration.names:
                index[name].append(declaration)

    def reach(self, kernel: str) -> Iterator[tuple[Declaration, str]]:
        """Each declaration that the kernel can reach, nearest first, with its name."""
        # A function counts only when called: a variable may share a kernel's name.
        functions, data = dict(self._functions), dict(self._data)
        pending = deque([(functions, kernel), (data, kernel)])
        seen: set[Declaration] = set()
        while pending:
            index, name = pending.popleft()
            for declaration in index.pop(name, ()):
                if declaration not in seen:
                    seen.add(declaration)
                    yield declaration, name
                    pending += [(functions, c.lstrip(MARKS)) for c in sorted(declaration.calls)]
                    pending += [(data, word) for word in sorted(declaration.words)]


@lru_cache(maxsize=2)  # the kernels of one file are often asked about in a row
def _read(units: tuple[_Unit, ...], others: _Pairs) -> _Program:
    budget, declarations = Budget(), []
    for text, headers, folders, macros in units:
        items = preprocess(text, macros, others, Headers(headers, folders, budget), budget)
        declarations += declarations_of(items, budget)
    return _Program(declarations)


def _signs(declaration: Declaration, program: _Program) -> Iterator[tuple[_Sign, str]]:
    for marked in sorted(declaration.calls):
        name = marked.lstrip(MARKS)
        if builtin.GROUP_FUNCTION.fullmatch(name) and not builtin.HARMLESS.fullmatch(name):
            yield _Sign.GROUP, f"it calls {name[:80]}"
        elif builtin.REQUIRED_SIZE.fullmatch(name):
            yield _Sign.GROUP, f"it has the attribute {name[:80]}"
        elif not _is_known(marked, program):
            yield _Sign.UNKNOWN, f"it uses {name[:80]}, whose effect is unknown"
    for word in sorted(declaration.words):
        if builtin.LOCAL_MEMORY.fullmatch(word):
            yield _Sign.LOCAL_MEMORY, "it uses local memory"
        elif builtin.GROUP_SCOPE.fullmatch(word):
            yield _Sign.GROUP, f"it uses {word}"
        elif word in builtin.ASSEMBLY_WORDS:
            yield _Sign.UNKNOWN, "it has inline assembly"
        elif builtin.DRIVER_VARIABLE.fullmatch(word):
            yield _Sign.UNKNOWN, f"it uses {word[:80]}, whose effect is unknown"
        elif builtin.WHOLE_LAUNCH.fullmatch(word):
            yield _Sign.WHOLE_LAUNCH, f"it calls {word}"


def _is_known(marked: str, program: _Program) -> bool:
    """Whether a name before a parenthesis brings in nothing but what the source shows."""
    name = marked.lstrip(MARKS)
    if builtin.HARMLESS.fullmatch(name) or builtin.WHOLE_LAUNCH.fullmatch(name):
        return True
    if builtin.DRIVER_FUNCTION.fullmatch(name):
        return False
    return marked.startswith(UNSET) or name in program.defined or name in program.types


def _in_doubt(reason: str) -> GroupUse:
    return GroupUse(group_aware=True, splittable=False, reason=reason, local_memory=True)
