"""Wraps each access to local memory that has a known form in a check of `prelude.h`."""

import re
from collections.abc import Collection, Sequence

from autotune.kernel.local_memory.edits import Edits
from autotune.kernel.local_memory.outline import Function, Macro, Outline, Variable, users
from autotune.kernel.local_memory.tokens import Tokens, is_name

_VECTOR_ACCESS = re.compile(r"v(?:load|store)(2|3|4|8|16)")
_ATOMIC = re.compile(r"atom(?:ic)?_\w+")


class Accesses:
    def __init__(self, outline: Outline, edits: Edits) -> None:
        self._outline, self._tokens, self._edits = outline, outline.tokens, edits
        self._hidden_addresses = _hides_addresses(outline.macros, outline.tokens)

    def check_function(self, function: Function, variables: Sequence[Variable]) -> set[str]:
        """Returns the names whose accesses are now checked."""
        tokens, declared = self._tokens, {variable.at for variable in variables}
        local = [variable for variable in variables if variable.is_local]
        names = {v.name for v in local if v.is_pointer or self._is_subscripted(v)}
        # Behind a pointer, a struct's last member may be meant to run on.
        structs = {v.name for v in local} - {v.name for v in variables if v.is_pointer}
        for at in range(function.body, function.end):
            if tokens[at] in names and at not in declared and not self._may_be_addressed(at):
                self._check(tokens, at)
            if tokens[at] in structs and not self._may_be_addressed(at):
                self._check_member(at)
        return names

    def check_macro(self, macro: Macro, names: Collection[str]) -> None:
        if self._hidden_addresses:
            return
        for at, word in enumerate(macro.tokens.words):
            if word in names and word not in macro.parameters:
                self._check(macro.tokens, at)

    def _is_subscripted(self, variable: Variable) -> bool:
        """As a typedef may hide that it is an array."""
        return any(self._tokens.words[at : at + 2] == [variable.name, "["] for at in variable.scope)

    def _may_be_addressed(self, at: int) -> bool:
        """Whether it stands in an argument of a macro that might take its address."""
        while self._hidden_addresses and (at := self._tokens.parents[at]) >= 0:
            if self._tokens[at] == "(" and self._tokens[at - 1] in self._outline.macro_names:
                return True
        return False

    def _check(self, tokens: Tokens, at: int) -> None:
        """Have the access checked, if the name at this token begins one of a known form."""
        if tokens.is_member(at) or is_name(tokens[at - 1]):
            return
        name = self._edits.instead.get(tokens.spans[at], tokens[at])
        subscripts, bracket = tokens.subscripts(at), tokens.parents[at]
        end = tokens.after(subscripts[-1]) if subscripts else at + 1
        if not subscripts:
            is_sum = tokens[end] in ("+", "-") and tokens[tokens.find(("?",), end)] != "?"
            if is_sum or tokens[end] in (",", ")"):
                self._check_argument(tokens, at, name)
            if is_sum and bracket == at - 1 and self._dereferences(tokens, bracket - 1):
                self._check_element(tokens, range(bracket - 1, tokens.after(bracket)), name, "1")
        elif tokens[at - 1] == "&" and tokens[end] in (",", ")") and tokens.is_addressed(at):
            self._check_argument(tokens, at - 1, name)
        elif not tokens.is_addressed(at):
            # A further subscript stays in local memory unless it follows a pointer held there.
            depth = len(subscripts) - 1
            is_inside = f"AUTOTUNE_IS_ARRAY({name}{'[0]' * depth})" if depth else "1"
            self._check_rows(tokens, at)
            self._check_element(tokens, range(at, end), name, is_inside)

    @staticmethod
    def _dereferences(tokens: Tokens, at: int) -> bool:
        """Whether this is the star of a `*(...)` that is all there is to an access."""
        is_unary = tokens[at - 1] != ")" and not tokens.ends_operand(at - 1)
        if_condition = tokens[at - 1] == ")" and tokens[tokens.parents[at - 1] - 1] == "if"
        is_whole = tokens[tokens.after(at + 1)] not in ("[", "->") and not tokens.is_addressed(at)
        return (
            tokens[at] == "*" and tokens[at + 1] == "(" and is_whole and (is_unary or if_condition)
        )

    def _check_element(self, tokens: Tokens, part: range, name: str, is_inside: str) -> None:
        whole = int(tokens[part.stop] != ".")
        self._edits.wrap(tokens, part, f"AUTOTUNE_ELEMENT({name}, {is_inside}, {whole}, (")

    def _check_rows(self, tokens: Tokens, at: int) -> None:
        """`t[y][x]` becomes `AUTOTUNE_ROWS2(t, (y), (x))`."""
        subscripts = tokens.subscripts(at)
        if len(subscripts) not in (2, 3):
            return
        access = range(at, tokens.after(subscripts[-1]))
        if self._edits.wrap(tokens, access, f"AUTOTUNE_ROWS{len(subscripts)}("):
            for bracket in subscripts:
                self._edits.instead[tokens.spans[bracket]] = ", ("
                self._edits.instead[tokens.spans[tokens.after(bracket) - 1]] = ")"

    def _check_member(self, at: int) -> None:
        """The first subscript of a member, as in `s.v[i]` and `s[j].inner.v[i].x`."""
        tokens, bracket = self._tokens, None
        if tokens.is_member(at) or tokens.is_addressed(at):
            return
        name = self._edits.instead.get(tokens.spans[at], tokens[at])
        whole, member, end = name, name, at + 1
        while tokens[end] in (".", "["):
            if tokens[end] == ".":
                whole, end = f"{whole}.{tokens[end + 1]}", end + 2
                continue
            if bracket is None and tokens[end - 2] == ".":
                bracket, member = end, whole
            whole, end = f"{whole}[0]", tokens.after(end)
        if bracket is None or not tokens[end]:
            return
        first, last = tokens.spans[bracket], tokens.spans[tokens.after(bracket) - 1]
        if "#" not in self._outline.text[tokens.spans[at][0] : tokens.spans[end - 1][1]]:
            self._edits.instead[first] = f"[AUTOTUNE_MEMBER({name}, {member}, {whole}, ("
            self._edits.instead[last] = "))]"

    def _check_argument(self, tokens: Tokens, start: int, name: str) -> None:
        """For the built-in functions that take a pointer, if theirs begins at this token."""
        bracket = tokens.parents[start]
        if tokens[bracket] != "(":
            return
        callee, parts = tokens[bracket - 1], tokens.inside(bracket)
        if self._outline.definitions(callee) or callee in self._outline.macro_names:
            return
        vector = _VECTOR_ACCESS.fullmatch(callee)
        if _ATOMIC.fullmatch(callee) and parts[0].start == start:
            if tokens[start] == "&":
                self._check_rows(tokens, start + 1)
            self._edits.wrap(tokens, parts[0], f"AUTOTUNE_POINTER({name}, ")
        elif vector and len(parts) > 1 and parts[-1].start == start:
            both = range(parts[-2].start, parts[-1].stop)
            self._edits.wrap(tokens, both, f"0, AUTOTUNE_VECTOR({name}, {vector[1]}, ")


def _hides_addresses(macros: Sequence[Macro], tokens: Tokens) -> bool:
    """Whether a `&` may reach into a macro, or out of one to its argument."""
    names = {macro.name for macro in macros if "[" in macro.tokens.words}
    names = users(names, [(macro.name, macro.tokens.words) for macro in macros])
    places = [(tokens, names), *((m.tokens, {*names, *m.parameters}) for m in macros)]
    return any(
        word in wanted and place.is_addressed(at)
        for place, wanted in places
        for at, word in enumerate(place.words)
    )
