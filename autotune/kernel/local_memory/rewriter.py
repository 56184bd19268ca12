"""Moves a kernel's local declarations into the buffer, and hands its functions the record."""

from collections.abc import Collection, Iterable, Sequence

from autotune.kernel.local_memory.accesses import Accesses
from autotune.kernel.local_memory.edits import Edits
from autotune.kernel.local_memory.outline import Function, Outline, Variable, functions_in
from autotune.kernel.local_memory.tokens import Tokens


class Rewriter:
    def __init__(self, outline: Outline, arguments: Iterable[str]) -> None:
        self._outline, self._tokens = outline, outline.tokens
        self._edits = Edits(outline.text)
        self.arrays = list(arguments)

    def rewrite(self, check_accesses: bool) -> str:
        outline, accesses = self._outline, Accesses(self._outline, self._edits)
        watchers, local_names = {outline.name}, set[str]()
        for function in outline.functions:
            if outline.is_unused_kernel(self._tokens, function):
                self._drop_body(self._tokens, function)
                continue
            variables = outline.variables(function)
            if function.name == outline.name:
                self._move_declarations(variables)
            if check_accesses and (names := accesses.check_function(function, variables)):
                watchers.add(function.name)
                local_names |= names
        for macro in outline.own_macros:
            made = [
                f for f in functions_in(macro.tokens) if outline.is_unused_kernel(macro.tokens, f)
            ]
            for function in made:
                self._drop_body(macro.tokens, function)
            if not made:
                accesses.check_macro(macro, local_names)
        self._hand_on_record({name for name in watchers if outline.definitions(name)})
        return self._edits.applied()

    def _drop_body(self, tokens: Tokens, kernel: Function) -> None:
        """Its declarations would not compile. If it is called after all, the copy does not link."""
        for at in range(kernel.body, kernel.end + 1):
            self._edits.instead[tokens.spans[at]] = ";" if at == kernel.body else ""

    def _move_declarations(self, variables: Sequence[Variable]) -> None:
        """`local float t[64];` becomes `global float (*autotune_of_t)[64]`, pointed at a slot."""
        tokens, declared = self._tokens, {variable.at for variable in variables}
        meaning: dict[int, bool] = {}  # whether each use of a name means a moved variable
        for variable in variables:
            moved = variable.is_local and not variable.is_pointer
            uses = (at for at in variable.scope if tokens[at] == variable.name)
            meaning |= dict.fromkeys(uses, moved)
            if moved:
                self._move(variable)
        for at, moved in meaning.items():
            if moved and at not in declared and not tokens.is_member(at):
                # With `+ 0`, a declaration that was taken for a use cannot compile.
                self._edits.instead[tokens.spans[at]] = f"(*(autotune_of_{tokens[at]} + 0))"

    def _move(self, variable: Variable) -> None:
        spans, name, number = self._tokens.spans, variable.name, len(self.arrays)
        pointer = f"autotune_of_{name}"
        self.arrays.append(name)
        self._edits.instead[spans[variable.at]] = f"(*{pointer})"
        self._edits.after[spans[variable.last]] += f" = autotune_slot(autotune_watch, {number})"
        entry = f"autotune_enter(autotune_watch, {number}, sizeof *{pointer}, {pointer})"
        more = f" AUTOTUNE_REQUIRE({entry});"
        # Macros still use the old name. A pointer serves them, unless they ask for its size.
        users = [m.tokens.words for m in self._outline.macros if name in m.tokens.words]
        is_array = self._tokens[variable.at + 1] == "["
        if is_array and users and not any("sizeof" in words for words in users):
            more += f" __typeof__(&**{pointer}) {name} = *{pointer};"
        self._edits.after[spans[variable.statement_end]] += more

    def _hand_on_record(self, functions: Collection[str]) -> None:
        """Give them the group's record as a first parameter, and pass it in every call."""
        for tokens in (self._tokens, *(macro.tokens for macro in self._outline.own_macros)):
            for at, word in enumerate(tokens.words):
                if word not in functions or tokens[at + 1] != "(":
                    continue
                if self._edits.instead.get(tokens.spans[at]) == "":
                    continue  # in a body that was dropped
                is_call = tokens is not self._tokens or tokens.parents[at] >= 0
                added = "autotune_watch" if is_call else "AUTOTUNE_PARAMETER"
                if tokens.words[at + 2 : at + 4] == ["void", ")"]:
                    self._edits.instead[tokens.spans[at + 2]] = ""
                elif tokens[at + 2] != ")":
                    added += ", "
                self._edits.after[tokens.spans[at + 1]] += added
