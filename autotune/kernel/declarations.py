"""Cuts preprocessed tokens into top-level declarations, and notes the names that each uses."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from autotune.kernel.builtin_names import ASSEMBLY_WORDS, ATTRIBUTE_WORDS, KEYWORD
from autotune.kernel.tokens import MARKS, NAME_STARTS, Budget, Choice, Doubt, Item

_AFTER_DECLARATOR = frozenset("()[{=,;")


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
    found: list[Declaration] = []
    ends = [end for end in _walk(items, [_Reader(found, budget)], budget) if not end.braces]
    if not ends:
        raise Doubt("the braces of its source do not match")
    for end in ends:
        end.finish(has_body=False)
    return found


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
        total, pending, seen = _Notes(), [self], {self}
        while pending:
            notes = pending.pop()
            budget.spend(1 + len(notes.words))
            total.words |= notes.words
            total.calls |= notes.calls
            total.functions |= notes.functions
            total.inner_functions |= notes.inner_functions
            total.declarators |= notes.declarators
            pending += [earlier for earlier in notes.earlier if earlier not in seen]
            seen.update(notes.earlier)
        return total


@dataclass
class _Reader:
    """Follows all the paths that are at the same place in the syntax."""

    found: list[Declaration]
    budget: Budget
    kind: _Kind = _Kind.EMPTY
    braces: int = 0
    brackets: int = 0  # round and square, outside braces
    attribute: int | None = None  # the brackets around the attribute that is being read
    notes: _Notes = field(default_factory=_Notes)
    last: tuple[str, ...] = ()  # the names that a parenthesis would call now
    wrapped: tuple[str, ...] = ()  # those that it would call after a `)`, as in `(name)(x)`
    opened: bool = False  # the last token was `(`

    @property
    def place(self) -> tuple[object, ...]:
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
        self.found.append(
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


def _walk(items: Sequence[Item], readers: list[_Reader], budget: Budget) -> list[_Reader]:
    run: list[str] = []
    for item in [*items, None]:
        if isinstance(item, str):
            run.append(item)
            continue
        budget.spend(len(readers) * (1 + len(run)))
        readers = [reader for reader in readers if reader.read(run)]
        run = []
        if isinstance(item, Choice):
            ends: list[_Reader] = []
            for branch in item.branches:
                budget.spend(1 + 4 * len(readers))
                ends += _walk(branch, [_merge([reader]) for reader in readers], budget)
            readers = _by_place(ends)
    return readers


def _by_place(readers: list[_Reader]) -> list[_Reader]:
    places: dict[object, list[_Reader]] = {}
    for reader in readers:
        places.setdefault(reader.place, []).append(reader)
    return [_merge(alike) for alike in places.values()]


def _merge(alike: list[_Reader]) -> _Reader:
    """A new reader that goes on from all of these."""
    empty = alike[0].kind is _Kind.EMPTY
    return replace(
        alike[0],
        notes=_Notes(() if empty else [reader.notes for reader in alike]),
        last=tuple({name for reader in alike for name in reader.last}),
        wrapped=tuple({name for reader in alike for name in reader.wrapped}),
        opened=any(reader.opened for reader in alike),
    )


def _bare(names: set[str]) -> frozenset[str]:
    return frozenset(name.lstrip(MARKS) for name in names)
