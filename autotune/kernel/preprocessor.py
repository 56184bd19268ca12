"""A C preprocessor that follows every build at once.

No `#if` is evaluated. Where builds may differ, by a branch or by a macro with several
definitions, the output has a `Choice`, so the tokens of any real build are one path through it.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from autotune.kernel.includes import Header, Headers
from autotune.kernel.macros import (
    UNDEFINED,
    Macro,
    MacroTable,
    Substitution,
    read_definition,
    read_option,
)
from autotune.kernel.tokens import (
    SPENT,
    UNSET,
    Budget,
    Choice,
    Directive,
    Doubt,
    Item,
    check_pragma,
    clean,
    either,
    parse,
    spellings,
    tokenize,
)

Definitions = Iterable[tuple[str, str]]

_FILE_NAME = re.compile(r'"([^"]*)"|<([^>]*)>')
_PRAGMA = Macro(("text",), False, ())
_ONCE = Macro(None, False, ())  # set under a header's path by `#pragma once`
_UNCLEAR_CALL = "its source has a macro whose arguments are unclosed or depend on an #if"


@dataclass(frozen=True)
class _End:
    """Follows an expansion, and restores the macros that were being expanded before it."""

    active: frozenset[str]


_Pending = list[Item | _End]  # what is still to be read, last first
_Test = Callable[[], bool]


def preprocess(
    text: str, macros: Definitions, other_macros: Definitions, headers: Headers, budget: Budget
) -> list[Item]:
    """The tokens of every build that has `macros`, or any of `other_macros` besides or instead."""
    meanings: dict[str, list[Macro | None]] = defaultdict(list)
    for definitions, absent in ((macros, []), (other_macros, [None])):
        for option in definitions:
            for name, macro in read_option(*option):
                meanings[name] += [macro] if meanings[name] else [macro, *absent]
    table = MacroTable(budget)
    for name, found in meanings.items():
        table.set(name, found)
    table.set("_Pragma", [_PRAGMA])
    budget.earn(len(text))
    return _Scanner(table, headers, budget).scan(parse(clean(text)), frozenset())


class _Scanner:
    def __init__(self, table: MacroTable, headers: Headers, budget: Budget) -> None:
        self._table, self._headers, self._budget = table, headers, budget
        # Choices are shared and never copied, so that nested ones do not multiply.
        self._forks: dict[object, Sequence[Item]] = {}
        self._has_comma: dict[Choice, bool] = {}

    def scan(
        self,
        items: Sequence[Item | _End],
        active: frozenset[str],
        open_ended: _Test = lambda: False,
    ) -> list[Item]:
        """Expand the items. `open_ended` tells whether a parenthesis may follow them."""
        self._budget.spend(1 + len(items))
        output: list[Item] = []
        pending: _Pending = [*reversed(items)]
        defined = self._table.defined
        while pending:
            item = pending.pop()
            if isinstance(item, str):
                if item not in defined:
                    output.append(item)
                elif item in active:
                    output.append(SPENT + item)
                elif len(defined[item]) == 1:
                    active = self._use(item, defined[item][0], pending, output, active, open_ended)
                else:
                    active = self._fork(item, pending, output, active, open_ended)
            elif isinstance(item, _End):
                active = item.active
            elif isinstance(item, Directive):
                output += self._obey(item)
            elif self._is_settled(item):
                output.append(item)
            else:
                active = self._fork(item, pending, output, active, open_ended)
        return output

    def _fork(
        self,
        item: str | Choice,
        pending: _Pending,
        output: list[Item],
        active: frozenset[str],
        open_ended: _Test,
    ) -> frozenset[str]:
        """Expand each branch, or each meaning of a name. Returns the macros active afterwards."""
        # Any branch may end in a macro's name, so each gets the parentheses that follow.
        tail: list[Item | _End] = []
        while _next(pending) == "(":
            tail += [*_take_ends(pending), *self._take_parentheses(pending)]
        beyond = partial(self._may_open, pending, open_ended)
        if isinstance(item, Choice):
            branches = [self.scan([*b, *tail], active, beyond) for b in self._table.each(item)]
            output += either(branches)
        else:
            key = (item, *tail, active, beyond(), self._table.version)
            if key not in self._forks:
                meanings = self._table.get(item)
                branches = [self._try(item, macro, tail, active, beyond) for macro in meanings]
                self._forks[key] = either(branches)
            self._budget.spend(sum(map(_weight, self._forks[key])))
            output += self._forks[key]
        return next((end.active for end in reversed(tail) if isinstance(end, _End)), active)

    def _try(
        self,
        name: str,
        macro: Macro | None,
        tail: list[Item | _End],
        active: frozenset[str],
        open_ended: _Test,
    ) -> list[Item]:
        """What the name and the items after it become with this one meaning."""
        pending, output = tail[::-1], list[Item]()
        active = self._use(name, macro, pending, output, active, open_ended)
        return output + self.scan(pending[::-1], active, open_ended)

    def _is_settled(self, choice: Choice) -> bool:
        """Whether it has nothing left to expand or obey."""
        contents = choice.contents
        self._budget.spend(_weight(choice))
        return "#" not in contents and self._table.defined.keys().isdisjoint(contents)

    def _use(
        self,
        name: str,
        macro: Macro | None,
        pending: _Pending,
        output: list[Item],
        active: frozenset[str],
        open_ended: _Test,
    ) -> frozenset[str]:
        """Apply one meaning of a name. Returns the macros active afterwards."""
        if macro is None:
            output.append(UNSET + name)
            return active
        parentheses: list[Item] = []
        if macro.parameters is not None:
            if _next(pending) != "(":
                if self._may_open(pending, open_ended):
                    raise Doubt(_UNCLEAR_CALL)
                output.append(name)
                return active
            for end in _take_ends(pending):
                active = end.active
            parentheses = self._take_parentheses(pending)
        body = self._replace(name, macro, parentheses, active)
        self._budget.spend(1 + len(active) + len(body))
        pending += [_End(active), *reversed(body)]
        return active | {name}

    def _replace(
        self, name: str, macro: Macro, parentheses: Sequence[Item], active: frozenset[str]
    ) -> Sequence[Item]:
        if macro is _PRAGMA:
            for words in spellings(self.scan(parentheses[1:-1], active), self._budget):
                check_pragma(" ".join(words).strip('"'))
            return ()
        commas = self._commas(parentheses, depth=1)
        for at in commas:
            if isinstance(choice := parentheses[at], Choice):
                calls = ([*parentheses[:at], *b, *parentheses[at + 1 :]] for b in choice.branches)
                return either(self._replace(name, macro, call, active) for call in calls)
        arguments = _arguments(macro, parentheses, commas)
        if arguments is None:  # a build with this definition fails, so it stands for nothing
            return (UNSET + name, *parentheses)
        substitution = Substitution(self._table, self._budget, lambda run: self.scan(run, active))
        return substitution.fill(macro, arguments)

    def _take_parentheses(self, pending: _Pending) -> list[Item]:
        taken: list[Item] = []
        depth = 0
        while pending and not isinstance(item := pending.pop(), _End):
            taken.append(item)
            depth += (item == "(") - (item == ")")
            if not depth:
                self._commas(taken, depth=1)
                return taken
        raise Doubt(_UNCLEAR_CALL)

    def _commas(self, items: Sequence[Item], depth: int) -> list[int]:
        """Where a comma, or a choice with one, stands at that depth of balanced parentheses."""
        self._budget.spend(1 + len(items))
        found, level = [], 0
        for at, item in enumerate(items):
            if isinstance(item, str):
                level += (item == "(") - (item == ")")
                parts = item == ","
            elif isinstance(item, Choice):
                if item not in self._has_comma:
                    inside = [self._commas(branch, depth=0) for branch in item.branches]
                    self._has_comma[item] = any(inside)
                parts = self._has_comma[item]
            elif item.kind in ("define", "undef", "include"):
                raise Doubt("its source has a directive among a macro's arguments")
            else:
                parts = False
            if level < 0:
                break
            if parts and level == depth:
                found.append(at)
        if level:
            raise Doubt(_UNCLEAR_CALL)
        return found

    def _may_open(self, pending: _Pending, open_ended: _Test) -> bool:
        """Whether some build has a parenthesis next."""
        firsts = self._firsts(reversed(pending))
        return "(" in firsts or ("" in firsts and open_ended())

    def _firsts(self, items: Iterable[Item | _End]) -> set[str]:
        """The tokens that the items may start with; "" if they may have none."""
        firsts: set[str] = set()
        for item in items:
            self._budget.spend(1)
            if isinstance(item, str):
                return firsts | {item}
            if isinstance(item, Choice):
                starts = {token for branch in item.branches for token in self._firsts(branch)}
                firsts |= starts - {""}
                if "" not in starts:
                    return firsts
        return firsts | {""}

    def _obey(self, directive: Directive) -> Sequence[Item]:
        self._budget.spend(len(directive.text) // 2)
        if directive.kind == "define":
            name, macro = read_definition(directive.text)
            self._table.set(name, [macro])
        elif directive.kind == "undef":
            self._table.set("".join(tokenize(directive.text)[:1]), UNDEFINED)
        elif directive.kind == "pragma" and directive.text == "once" and directive.file:
            self._table.set(str(directive.file), [_ONCE])
        elif directive.kind == "include":
            names = self._included_names(directive.text)
            headers = [h for name in names for h in self._headers.find(name, directive.file)]
            branches = tuple(branch for header in headers for branch in self._contents(header))
            return self.scan([Choice(branches)], frozenset())
        return ()

    def _included_names(self, text: str) -> list[str]:
        texts = [text]
        if not _FILE_NAME.match(text):
            expanded = self.scan(tokenize(text), frozenset())
            texts = ["".join(words) for words in spellings(expanded, self._budget)]
        if not (names := [m[1] or m[2] or "" for t in texts if (m := _FILE_NAME.match(t))]):
            raise Doubt(f"it includes {text[:80]}, which names no file")
        return names

    def _contents(self, header: Header) -> list[tuple[Item, ...]]:
        """The header's items if it may be read here, and nothing if it may be skipped."""
        guards = [self._table.get(header.guard), self._table.get(str(header.path))]
        read = [tuple(header.items)] if all(None in guard for guard in guards) else []
        skipped = [()] if any(guard != UNDEFINED for guard in guards) else []
        return [*read, *skipped]


def _weight(item: Item) -> int:
    """In steps. A choice's set of tokens is searched much faster than tokens are scanned."""
    return 1 + len(item.contents) // 8 if isinstance(item, Choice) else 1


def _next(pending: _Pending) -> Item | None:
    return next((item for item in reversed(pending) if not isinstance(item, _End)), None)


def _take_ends(pending: _Pending) -> list[_End]:
    ends = []
    while isinstance(end := pending[-1], _End):
        ends.append(end)
        pending.pop()
    return ends


def _arguments(
    macro: Macro, parentheses: Sequence[Item], commas: list[int]
) -> list[Sequence[Item]] | None:
    """One run of items for each parameter; None if their numbers differ."""
    if not macro.parameters:
        return None if any(isinstance(item, str) for item in parentheses[1:-1]) else []
    wanted = len(macro.parameters)
    cuts = [0, *(commas[: wanted - 1] if macro.variadic else commas), len(parentheses) - 1]
    arguments = [parentheses[start + 1 : end] for start, end in pairwise(cuts)]
    if macro.variadic and len(arguments) == wanted - 1:
        arguments.append(())
    return arguments if len(arguments) == wanted else None
