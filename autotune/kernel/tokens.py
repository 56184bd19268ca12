"""OpenCL C as tokens, with the branches of every `#if` kept side by side."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

# Marks before a name that must not be expanded again. No source can hold them: see `tokenize`.
SPENT = "`"  # a macro's name inside its own expansion
UNSET = "@"  # a macro's name, in the builds that leave it undefined
MARKS = SPENT + UNSET

DIGRAPHS = {"<%": "{", "%>": "}", "<:": "[", ":>": "]", "%:": "#", "%:%:": "##"}
NAME_STARTS = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_$" + MARKS)

_TRIGRAPHS = dict(zip("=()<>!-", "#[]{}|~", strict=True))
_TRIGRAPH = re.compile(r"\?\?([=()<>!-])")
_SPLICE = re.compile(r"\\[ \t\f\v]*+\n")
# As in clang, a quote that is never closed runs to the end of its line.
_LITERAL = r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?"""
_COMMENT_OR_LITERAL = re.compile(rf"//.*|/\*(?s:.*?)(?:\*/|\Z)|{_LITERAL}")
_LONG_COMMENT = "\v"  # the space that stands for a comment of several lines
_DIRECTIVE = re.compile(r"\n[ \t\f\v]*+(?:#|%:)[ \t\f\v]*+(\w*+)(.*)")
_NUMBER = r"\.?\d(?:[eEpP][+-]|[\w.$])*+"
_TOKEN = re.compile(
    rf"[A-Za-z_$][\w$]*+|[(),;]|{_NUMBER}|{_LITERAL}|##|%:%:|<[%:]|%[>:]|:>|\.\.\.|\S", re.ASCII
)
_STRAY = re.compile(rf"[^ -~]|[\\{MARKS}]")
_UNREAD_DIRECTIVES = {"include_next", "import", "embed", "__include_macros"}
_HARMLESS_PRAGMA = re.compile(
    r"\s*(?:(?:no)?unrol|ivdep|message|warning|(?:end)?region|mark|pack|STDC|OPENCL"
    r"|(?:clang|GCC)\s+(?:loop|fp|diagnostic|unroll)|$)(?!.*(?:__cl_clang|function_pointers))"
)


class Doubt(Exception):
    """The source cannot be read with certainty. The message is a reason for users."""


class Budget:
    """Bounds the work by the source's length, whatever its macros and branches multiply to."""

    def __init__(self) -> None:
        self._steps = 400_000

    def earn(self, characters: int) -> None:
        """Allow for more source."""
        self._steps += 4 * characters

    def spend(self, steps: int) -> None:
        """Raises `Doubt` once too much has been done."""
        self._steps -= steps
        if self._steps < 0:
            raise Doubt("its macros and #if branches expand to too much to follow")


@dataclass(frozen=True, eq=False)
class Choice:
    """A place where each build has one of several runs of tokens."""

    branches: tuple[tuple["Item", ...], ...]

    @cached_property
    def contents(self) -> frozenset[str]:
        """Every token inside, however deep, and `#` for any directive."""
        items = {item for branch in self.branches for item in branch}
        inner = [item.contents for item in items if isinstance(item, Choice)]
        own = [item for item in items if not isinstance(item, Choice)]
        return frozenset(item if isinstance(item, str) else "#" for item in own).union(*inner)


@dataclass(frozen=True, eq=False)
class Directive:
    """Any directive but `#if` and its kin."""

    kind: str
    text: str
    file: Path | None  # the header that it stands in


Item = str | Choice | Directive


def either(branches: Iterable[Sequence[Item]]) -> Sequence[Item]:
    """A choice among the branches, or their tokens where all are the same."""
    distinct = tuple(dict.fromkeys(map(tuple, branches)))
    return distinct[0] if len(distinct) == 1 else (Choice(distinct),)


def spellings(items: Sequence[Item], budget: Budget) -> list[list[str]]:
    """Every plain run of tokens that the items stand for."""
    runs: list[list[str]] = [[]]
    for item in items:
        if isinstance(item, Choice):
            ends = [end for branch in item.branches for end in spellings(branch, budget)]
            budget.spend(len(runs) * len(ends) * max(1, *map(len, runs + ends)))
            runs = [run + end for run in runs for end in ends]
        elif isinstance(item, str):
            budget.spend(len(runs))
            for run in runs:
                run.append(item.lstrip(MARKS))
    return runs


def clean(text: str) -> str:
    """Without trigraphs, line splices and comments."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text or "??/" in text or "??'" in text:
        raise Doubt("its source has a null character or a trigraph that compilers read differently")
    text = _TRIGRAPH.sub(lambda found: _TRIGRAPHS[found[1]], text)
    return _COMMENT_OR_LITERAL.sub(_blank_comment, _SPLICE.sub("", text))


def tokenize(text: str) -> list[str]:
    """The tokens of cleaned text. Most operators come as single characters."""
    tokens: list[str] = _TOKEN.findall(text)
    distinct = set(tokens)
    if strays := [token for token in distinct if len(token) == 1 and _STRAY.match(token)]:
        raise Doubt(f"its source has the character {min(strays)!a} outside comments and strings")
    if distinct.isdisjoint(DIGRAPHS):
        return tokens
    return [DIGRAPHS.get(token, token) for token in tokens]


def check_pragma(text: str) -> None:
    """Pragmas can restore macros, rename functions and add attributes, so few are let through."""
    if not _HARMLESS_PRAGMA.match(text):
        raise Doubt(f"its source has a pragma of unknown effect ({text.strip()[:40]})")


def parse(text: str, file: Path | None = None) -> list[Item]:
    """The tokens and directives of cleaned text, with a `Choice` for each `#if`."""
    first, *parts = _DIRECTIVE.split("\n" + text)
    items: list[Item] = [*tokenize(first)]
    open_ifs: list[_OpenIf] = []
    for kind, rest, following in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if kind in ("if", "ifdef", "ifndef"):
            open_ifs.append(_OpenIf(items, []))
            items = []
        elif kind in ("elif", "elifdef", "elifndef", "else", "endif"):
            if not open_ifs:
                raise Doubt(f"its source has an #{kind} without an #if")
            open_ifs[-1].branches.append(items)
            open_ifs[-1].has_else |= kind == "else"
            items = open_ifs.pop().close() if kind == "endif" else []
        else:
            items += _directive(kind, rest, file)
        items += tokenize(following)
    if open_ifs:
        raise Doubt("its source has an #if without an #endif")
    return items


@dataclass
class _OpenIf:
    before: list[Item]
    branches: list[list[Item]]
    has_else: bool = False

    def close(self) -> list[Item]:
        branches = self.branches if self.has_else else [*self.branches, []]
        self.before.append(Choice(tuple(map(tuple, branches))))
        return self.before


def _directive(kind: str, text: str, file: Path | None) -> list[Directive]:
    if kind in _UNREAD_DIRECTIVES:
        raise Doubt(f"its source uses #{kind}")
    # These may read their line as it stands, so that `/*` opens no comment.
    if kind in ("warning", "pragma", "include") and _LONG_COMMENT in text:
        raise Doubt(f"a comment of several lines starts in a #{kind} of its source")
    if kind == "pragma" and text.strip() != "once":
        check_pragma(text)
    # Even an idle directive parts a macro's name from a parenthesis after it.
    return [Directive(kind, text.strip(), file)]


def _blank_comment(found: re.Match[str]) -> str:
    if not found[0].startswith("/"):
        return found[0]
    return _LONG_COMMENT if "\n" in found[0] else " "
