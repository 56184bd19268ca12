"""Macro definitions: reading them, which ones a name may have, and filling them in."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from autotune.kernel.tokens import (
    DIGRAPHS,
    MARKS,
    NAME_STARTS,
    UNSET,
    Budget,
    Choice,
    Doubt,
    Item,
    clean,
    either,
    spellings,
    tokenize,
)

_DEFINITION = re.compile(r"([A-Za-z_$][\w$]*+)(?:\(([^)]*+)\))?(.*)", re.ASCII)
_FURTHER_OPTION = re.compile(r"\s-[A-Za-z-]|[\r\n]")


@dataclass(frozen=True)
class Macro:
    """One definition of a name."""

    parameters: tuple[str, ...] | None  # None unless it is called like a function
    variadic: bool
    body: tuple[str, ...]


Meanings = tuple[Macro | None, ...]  # None stands for the builds that leave the name undefined
UNDEFINED: Meanings = (None,)


def read_definition(text: str) -> tuple[str, Macro]:
    """The name and the macro, from what follows `#define`."""
    if not (found := _DEFINITION.fullmatch(text)):
        raise Doubt(f"it has a macro that cannot be read ({text[:40]})")
    name, listed, body = found[1], found[2], tuple(tokenize(found[3]))
    if listed is None:
        return name, Macro(None, False, body)
    words = [word for word in tokenize(listed) if word != ","]
    variadic = words[-1:] == ["..."]
    if variadic:
        named = listed.rpartition(",")[2].strip() != "..."
        words[-1:] = [] if named else ["__VA_ARGS__"]
    return name, Macro(tuple(words), variadic, body)


def read_option(name: str, value: str) -> set[tuple[str, Macro]]:
    """What `-Dname=value` may define: some drivers remove quotes, and some keep them."""
    if _FURTHER_OPTION.search(value):
        raise Doubt(f"the value of -D{name} may be read as further options")
    bare_name = name.strip("\"'")
    values = {value, value.replace('"', ""), value.replace("'", ""), value.replace('\\"', '"')}
    return {read_definition(clean(f"{bare_name} {text}")) for text in values}


class MacroTable:
    """All that each name may mean at one point of the source, whichever branches led there."""

    def __init__(self, budget: Budget) -> None:
        self.defined: dict[str, Meanings] = {}
        self.version = 0  # rises with every change
        self._replaced: dict[str, Meanings] = {}  # by the branch that is being read
        self._budget = budget

    def get(self, name: str) -> Meanings:
        """The name's meanings here."""
        return self.defined.get(name, UNDEFINED)

    def set(self, name: str, meanings: Iterable[Macro | None]) -> None:
        """Give the name these meanings in place of those it has."""
        self._replaced.setdefault(name, self.get(name))
        self._store(name, tuple(dict.fromkeys(meanings)))

    def each(self, choice: Choice) -> Iterator[Sequence[Item]]:
        """Yield each branch with the table as it is now; afterwards it has the meanings of all."""
        outer = self._replaced
        ends: dict[str, list[Meanings]] = defaultdict(list)
        for branch in choice.branches:
            self._replaced = {}
            yield branch
            for name, before in self._replaced.items():
                ends[name].append(self.get(name))
                self._store(name, before)
        self._replaced = outer
        for name, found in ends.items():
            if len(found) < len(choice.branches):
                found.append(self.get(name))
            merged = [macro for meanings in found for macro in meanings]
            self._budget.spend(sum(1 + len(macro.body) if macro else 1 for macro in merged))
            self.set(name, merged)

    def _store(self, name: str, meanings: Meanings) -> None:
        self.version += 1
        if meanings == UNDEFINED:
            self.defined.pop(name, None)
        else:
            self.defined[name] = meanings


class Substitution:
    """Puts arguments into a macro's body, and applies `#` and `##`."""

    def __init__(
        self, table: MacroTable, budget: Budget, expand: Callable[[Sequence[Item]], Sequence[Item]]
    ) -> None:
        self._table, self._budget, self._expand = table, budget, expand

    def fill(self, macro: Macro, arguments: Sequence[Sequence[Item]]) -> list[Item]:
        """The body, ready to be scanned again."""
        if "__VA_OPT__" in macro.body:
            raise Doubt("its source uses __VA_OPT__")
        given = dict(zip(macro.parameters or (), arguments, strict=True))
        rest = macro.parameters[-1] if macro.parameters and macro.variadic else None
        expanded: dict[str, Sequence[Item]] = {}
        pieces: list[Sequence[Item]] = []
        pasting = False
        for before, token, after in zip(
            ("", *macro.body), macro.body, (*macro.body[1:], ""), strict=False
        ):
            if token == "##" or (token == "#" and after in given):
                pasting |= token == "##"
                continue
            piece: Sequence[Item]
            if token not in given:
                piece = (token,)
            elif before == "#":
                piece = self._quote(given[token])
            elif "##" in (before, after):
                piece = given[token]
            else:
                if token not in expanded:
                    expanded[token] = self._expand(given[token])
                piece = expanded[token]
            self._budget.spend(1 + len(piece))
            if pasting and token == rest and pieces[-1:] == [(",",)]:
                pieces[-1] = self._after_comma(piece)
            elif pasting and pieces:
                pieces[-1] = self._paste(pieces[-1], piece)
            else:
                pieces.append(piece)
            pasting = False
        return [item for piece in pieces for item in piece]

    def _after_comma(self, rest: Sequence[Item]) -> Sequence[Item]:
        """`, ## __VA_ARGS__` may drop the comma where nothing follows it."""
        if any(isinstance(item, str) for item in rest):
            return (",", *rest)
        return either([(",", *rest), ()])

    def _quote(self, argument: Sequence[Item]) -> Sequence[Item]:
        texts = [" ".join(run) for run in spellings(argument, self._budget)]
        self._budget.spend(sum(map(len, texts)))
        return either([f'"{text}"'] for text in texts)

    def _paste(self, left: Sequence[Item], right: Sequence[Item]) -> Sequence[Item]:
        self._budget.spend(1 + len(left) + len(right))
        if not left or not right:
            return (*left, *right)
        last, first = left[-1], right[0]
        if isinstance(last, Choice):
            return either(self._paste((*left[:-1], *end), right) for end in last.branches)
        if isinstance(first, Choice):
            return either(self._paste(left, (*start, *right[1:])) for start in first.branches)
        if not (isinstance(last, str) and isinstance(first, str)):
            raise Doubt("its source has a directive among a macro's arguments")
        return (*left[:-1], *self._join(last, first), *right[1:])

    def _join(self, left: str, right: str) -> Sequence[str]:
        word = left.lstrip(MARKS) + right.lstrip(MARKS)
        self._budget.spend(len(word))
        if word in DIGRAPHS:
            return (DIGRAPHS[word],)
        if tokenize(word) != [word]:
            return left, right
        unset = UNSET in (left[0], right[0]) and word[0] in NAME_STARTS
        return (UNSET + word if unset and word not in self._table.defined else word,)
