"""Cuts preprocessed tokens into top-level declarations, and notes the names that each uses."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import groupby
from typing import TypeVar, cast

from autotune.kernel.builtin_names import ASSEMBLY_WORDS, ATTRIBUTE_WORDS, KEYWORD
from autotune.kernel.tokens import MARKS, NAME_STARTS, Budget, Choice, Doubt, Item

_AFTER_DECLARATOR = frozenset("()[{=,;")
_FORK_STEPS = 8  # copying a reader takes about as long as reading this many tokens


@dataclass(frozen=True, eq=False)
class Declaration:
    """A function, a prototype, a type or a variable, with all that any build may put in it."""

    is_function: bool
    names: frozenset[str]  # all that it may declare
    defines: frozenset[str]  # the functions whose body it is
    types: frozenset[str]  # those that it names with `typedef`
    words: frozenset[str]
    calls: frozenset[str]  # attributes too; the names keep their marks


def declarations_of(items: Sequence[Item], budget: Budget) -> list[Declaration]:
    """Those of every path through the choices. A path whose braces do not match has no build."""
    ends = [end for end in _Walk(budget).through(items, [_Reader(budget)]) if not end.braces]
    if not ends:
        raise Doubt("the braces of its source do not match")
    for end in ends:
        end.finish(has_body=False)
    trails = _with_earlier(_Trail([end.trail for end in ends]))
    return [declaration for trail in trails for declaration in trail.declarations]


class _Kind(Enum):
    """What the declaration has shown itself to be so far."""

    EMPTY = auto()
    UNKNOWN = auto()
    FUNCTION = auto()
    DATA = auto()


@dataclass(eq=False)
class _Notes:
    """What one stretch of a declaration holds. Paths share the stretches before they parted."""

    earlier: Sequence["_Notes"] = ()
    words: set[str] = field(default_factory=set)
    calls: set[str] = field(default_factory=set)
    functions: set[str] = field(default_factory=set)  # before a parameter list
    inner_functions: set[str] = field(default_factory=set)  # the same, inside parentheses
    declarators: set[str] = field(default_factory=set)

    def total(self, budget: Budget) -> "_Notes":
        total = _Notes()
        for notes in _with_earlier(self):
            budget.spend(1 + len(notes.words))
            total.words |= notes.words
            total.calls |= notes.calls
            total.functions |= notes.functions
            total.inner_functions |= notes.inner_functions
            total.declarators |= notes.declarators
        return total


@dataclass(eq=False)
class _Trail:
    """The declarations along one stretch of a path. They count only if the path ends well."""

    earlier: Sequence["_Trail"] = ()
    declarations: list[Declaration] = field(default_factory=list)


_Stretch = TypeVar("_Stretch", _Notes, _Trail)


def _with_earlier(last: _Stretch) -> list[_Stretch]:
    stretches, seen = [last], {last}
    for stretch in stretches:
        stretches += [earlier for earlier in stretch.earlier if earlier not in seen]
        seen.update(stretch.earlier)
    return stretches


@dataclass
class _Reader:
    """Follows all the paths that are at the same place in the syntax."""

    budget: Budget
    trail: _Trail = field(default_factory=_Trail)
    kind: _Kind = _Kind.EMPTY
    braces: int = 0
    brackets: int = 0  # round and square, outside braces
    attribute: int | None = None  # the brackets around the attribute that is being read
    notes: _Notes = field(default_factory=_Notes)
    last: tuple[str, ...] = ()  # the names that a parenthesis would call now
    wrapped: tuple[str, ...] = ()  # those that it would call after a `)`, as in `(name)(x)`
    opened: bool = False  # the last token was `(`

    @property
    def place(self) -> tuple[_Kind, int, int, int | None]:
        return self.kind, self.braces, self.brackets, self.attribute

    def read(self, tokens: Sequence[str]) -> bool:
        """False if no build can take this path."""
        for token in tokens:
            if not self.braces:
                self._read_outside(token)
                if self.braces < 0 or self.brackets < 0:
                    return False
            elif token == "(":
                self.notes.calls.update(self.last)
            elif token == "{":
                self.braces += 1
            elif token == "}":
                self.braces -= 1
                if not self.braces and not self.brackets and self.kind is _Kind.FUNCTION:
                    self.finish(has_body=True)

            if token[0] in NAME_STARTS:
                self.notes.words.add(token)
                self.last = (token,)
                self.wrapped = self.last if self.opened else ()
            elif token == ")":
                self.last = self.wrapped
            else:
                self.last = self.wrapped = ()
            self.opened = token == "("
        return True

    def finish(self, has_body: bool) -> None:
        notes = self.notes.total(self.budget)
        words = _bare(notes.words)
        if "_Pragma" in words:
            raise Doubt("its source has a pragma of unknown effect")
        is_function = self.kind is _Kind.FUNCTION
        names = notes.functions | notes.inner_functions
        if not is_function:
            names |= notes.declarators
        is_typedef = self.kind is _Kind.DATA and "typedef" in words
        defines = notes.functions if has_body else set()
        types = notes.declarators - notes.inner_functions if is_typedef else set()
        calls = frozenset(notes.calls | notes.inner_functions)
        self.trail.declarations.append(
            Declaration(is_function, _bare(names), _bare(defines), _bare(types), words, calls)
        )
        self.kind, self.notes = _Kind.EMPTY, _Notes()

    def _read_outside(self, token: str) -> None:
        word = token.lstrip(MARKS)
        if word in ASSEMBLY_WORDS:  # a label can give any function another's body
            raise Doubt("its source has assembly outside a function")
        if self.kind is _Kind.EMPTY:
            if token == "{":
                raise Doubt("its source has a block outside a function")
            self.kind = _Kind.UNKNOWN
        if self.attribute is not None:
            is_attribute = token[0] in NAME_STARTS and self.brackets == self.attribute + 2
            self.notes.calls.update([token] if is_attribute else ())
        elif word in ATTRIBUTE_WORDS:
            self.attribute = self.brackets
            self.notes.declarators.update(self._names())
        elif token in _AFTER_DECLARATOR:
            self._declare(token)

        self.braces += (token == "{") - (token == "}")
        self.brackets += (token in ("(", "[")) - (token in (")", "]"))
        if token == ")" and self.brackets == self.attribute:
            self.attribute = None
        if not self.brackets and (word == "typedef" or token == "="):
            self.kind = _Kind.DATA
        elif not self.brackets and token == ";":
            self.finish(has_body=False)

    def _declare(self, token: str) -> None:
        names = self._names()
        self.notes.declarators.update(names)
        if token != "(" or not names:
            return
        if self.brackets or self.kind is _Kind.DATA:
            self.notes.inner_functions.update(names)
        else:
            self.notes.functions.update(names)
            self.kind = _Kind.FUNCTION

    def _names(self) -> list[str]:
        return [name for name in self.last if not KEYWORD.fullmatch(name.lstrip(MARKS))]


class _Walk:
    """Takes readers along every path, and joins those that meet."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._crossed: dict[object, _Reader] = {}

    def through(self, items: Sequence[Item], readers: list[_Reader]) -> list[_Reader]:
        for is_token, run in groupby(items, key=lambda item: isinstance(item, str)):
            if is_token:
                tokens = cast(list[str], list(run))
                self._budget.spend(len(readers) * len(tokens))
                readers = [reader for reader in readers if reader.read(tokens)]
            else:
                for choice in cast(Iterator[Choice], run):
                    readers = self._choose(choice, readers)
        return readers

    def _choose(self, choice: Choice, readers: list[_Reader]) -> list[_Reader]:
        self._budget.spend(1 + sum(_FORK_STEPS + len(reader.last) for reader in readers))
        if all(reader.braces for reader in readers) and choice.contents.isdisjoint(("{", "}")):
            for reader in readers:
                self._cross(choice, reader)
            return readers
        return self._branch(choice, readers)

    def _branch(self, choice: Choice, readers: list[_Reader]) -> list[_Reader]:
        places: dict[object, list[_Reader]] = defaultdict(list)
        for branch in choice.branches:
            self._budget.spend(_FORK_STEPS * len(readers))
            for end in self.through(branch, [_join([reader]) for reader in readers]):
                places[end.place].append(end)
        return [_join(alike) for alike in places.values()]

    def _cross(self, choice: Choice, reader: _Reader) -> None:
        """Inside a body, a choice without braces reads the same each time that it appears."""
        key = (choice, reader.last, reader.wrapped, reader.opened)
        if key not in self._crossed:
            (end,) = self._branch(choice, [replace(reader, notes=_Notes())])
            self._crossed[key] = end
        end = self._crossed[key]
        reader.notes = _Notes([reader.notes, end.notes])
        reader.last, reader.wrapped, reader.opened = end.last, end.wrapped, end.opened


def _join(alike: list[_Reader]) -> _Reader:
    """A new reader that goes on from all of these."""
    return _Reader(
        alike[0].budget,
        _Trail([reader.trail for reader in alike]),
        *alike[0].place,
        notes=_Notes(() if alike[0].kind is _Kind.EMPTY else [reader.notes for reader in alike]),
        last=tuple({name for reader in alike for name in reader.last}),
        wrapped=tuple({name for reader in alike for name in reader.wrapped}),
        opened=any(reader.opened for reader in alike),
    )


def _bare(names: set[str]) -> frozenset[str]:
    return frozenset(name.lstrip(MARKS) for name in names)
