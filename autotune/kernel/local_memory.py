"""A copy of the code whose local memory lies in a global buffer, where overruns can be seen.

`local_memory.h` turns `__local` into `__global`. A declaration that is not rewritten here then
fails to compile, so what this file misreads gives no verdict rather than a wrong one.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from autotune.errors import BuildError
from autotune.kernel.code import Code
from autotune.kernel.groups import uses_local_memory
from autotune.kernel.signature import ArgInfo
from autotune.kernel.text import strip_comments

OVERHEAD_BYTES = 16  # drivers report a little local memory for kernels that have none
_QUALIFIERS = {"local", "__local"}
_STATEMENT_WORDS = {
    "break", "case", "continue", "default", "do", "else", "for", "goto", "if", "return", "sizeof",
    "switch", "while",
}  # fmt: skip
_OPENERS, _CLOSERS = ("(", "[", "{"), (")", "]", "}")

_TOKEN = re.compile(r"""\w+|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|->|&&|\+\+|--|##|\S""")
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w*).*", re.MULTILINE)
_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(?:\(([^)\n]*)\))?(.*)", re.MULTILINE)
_TYPEDEF = re.compile(r"\btypedef\b([^;{]*?)(\w+)\s*(?:\[[^;]*)?;")
_VECTOR_ACCESS = re.compile(r"v(?:load|store)(2|3|4|8|16)")
_ATOMIC = re.compile(r"atom(?:ic)?_\w+")

_WRAPPER = """
__kernel void autotune_guarded({declared}) {{
    AUTOTUNE_PARAMETER = autotune_find(autotune_scratch, autotune_runs);
    if (autotune_watch->group == autotune_group()) {name}({passed});
}}
"""


@dataclass(frozen=True)
class GuardedCopy:
    """Its kernel takes the buffer, the runs of groups, then all arguments but the local ones."""

    code: Code
    arrays: tuple[str, ...]  # the names of the local arguments, then of the declarations
    may_wait: bool  # a group may wait for an earlier one


def has_own_local_memory(code: Code, reported_bytes: int) -> bool:
    """Apart from arguments. Both the driver's figure and the source are witnesses."""
    if reported_bytes > OVERHEAD_BYTES:
        return True
    if not uses_local_memory(code):
        return False
    source = _Source(code)
    if not source.definitions(code.name):
        return reported_bytes > 1  # the source may be speaking of its other kernels
    bodies = [(f.name, source.tokens.words[f.body : f.end]) for f in source.functions]
    return code.name in _users(source.qualifiers, bodies)


def guarded_copy(code: Code, signature: Sequence[ArgInfo], check_accesses: bool) -> GuardedCopy:
    """Without `check_accesses` far less is rewritten, and only writes can be seen."""
    source = _Source(code)
    arguments = [info.name for info in signature if info.kind == "local"]
    rewriter = _Rewriter(source, arguments, check_accesses)
    text = rewriter.rewrite()
    prelude = Path(__file__).with_suffix(".h").read_text()
    wrapper = _wrapper(code.name, signature, bool(source.definitions(code.name)))
    copy = replace(
        code,
        text=f"{prelude}#line 1\n{text}\n{wrapper}",
        name="autotune_guarded",
        flags=tuple(flag for flag in code.flags if flag != "-Werror"),
    )
    may_wait = re.search(r"\batom(ic)?_|\bvolatile\b|_fence\b", source.everything)
    return GuardedCopy(copy, tuple(rewriter.arrays), bool(may_wait))


def why_not_built(error: BuildError) -> str:
    """A clause for users about a copy that does not compile."""
    if "autotune_no_sub_groups" in str(error):
        return "it uses sub-groups, whose size may change when it is checked"
    if re.search(r"variable.*(global|an) address space", str(error)):
        return "its __local arrays are declared by a macro or in a header"
    return f"a copy with guarded __local memory does not build ({error.first_error})"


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


# Reading


class _Tokens:
    """A stretch of text without its directives. Beyond either end, every token is empty."""

    def __init__(self, text: str, start: int, stop: int) -> None:
        self.words: list[str] = []
        self.spans: list[tuple[int, int]] = []
        self.parents: list[int] = []  # the bracket that each token stands in, or -1
        self._closers: dict[int, int] = {}
        self._open: list[int] = []
        at_if: list[list[int]] = []
        for directive in _DIRECTIVE.finditer(text, start, stop):
            self._read(text, start, directive.start())
            start = directive.end()
            # Each arm of an #if may open or close the same brackets.
            if directive[1].startswith("if"):
                at_if.append(list(self._open))
            elif directive[1].startswith("el") and at_if:
                self._open = list(at_if[-1])
            elif directive[1] == "endif" and at_if:
                at_if.pop()
        self._read(text, start, stop)

    def __getitem__(self, at: int) -> str:
        return self.words[at] if 0 <= at < len(self.words) else ""

    def after(self, at: int) -> int:
        """The next token, or for an opening bracket the one after its partner."""
        return self._closers.get(at, at) + 1

    def walk(self, start: int, stop: int) -> Iterator[int]:
        """Without going into brackets."""
        while start < stop:
            yield start
            start = self.after(start)

    def find(self, wanted: Collection[str], start: int) -> int:
        """The next of these outside brackets, or else the end of the brackets around `start`."""
        for at in self.walk(start, len(self.words)):
            if self[at] in wanted or self[at] in _CLOSERS:
                return at
        return len(self.words)

    def split(self, start: int, stop: int) -> list[range]:
        """The parts between commas."""
        commas = [at for at in self.walk(start, stop) if self[at] == ","]
        return [range(a + 1, b) for a, b in zip([start - 1, *commas], [*commas, stop], strict=True)]

    def inside(self, bracket: int) -> list[range]:
        return self.split(bracket + 1, self.after(bracket) - 1)

    def ends_operand(self, at: int) -> bool:
        """If so, a `&` or `*` after it is binary. What may be a cast does not count."""
        if self[at] == ")":
            held = self.words[self.parents[at] + 1 : at]
            return not all(word == "*" or word.isidentifier() for word in held)
        return self[at] in ("]", "++", "--") or self[at][:1].isdigit() or _is_name(self[at])

    def is_addressed(self, at: int) -> bool:
        at -= 1
        while self[at] == "(":
            at -= 1
        return self[at] == "&" and not self.ends_operand(at - 1)

    def is_member(self, at: int) -> bool:
        return self[at - 1] in (".", "->", "struct", "union", "##")

    def _read(self, text: str, start: int, stop: int) -> None:
        for token in _TOKEN.finditer(text, start, stop):
            self.parents.append(self._open[-1] if self._open else -1)
            if token[0] in _OPENERS:
                self._open.append(len(self.words))
            elif token[0] in _CLOSERS and self._open:
                self._closers[self._open.pop()] = len(self.words)
            self.words.append(token[0])
            self.spans.append(token.span())


@dataclass(frozen=True)
class _Macro:
    name: str
    parameters: Collection[str]
    tokens: _Tokens


@dataclass(frozen=True)
class _Function:
    name: str
    at: int  # the token of its name
    body: int  # its opening brace
    end: int  # its closing brace


@dataclass(frozen=True)
class _Variable:
    name: str
    at: int  # the token of its name
    last: int  # the last token of its declarator
    statement_end: int
    scope: range
    is_local: bool  # local memory, or a pointer to it
    is_pointer: bool


class _Source:
    """The functions and variables of the main file, under every `#if`."""

    def __init__(self, code: Code) -> None:
        self.name, self.text = code.name, _plain(code.text)
        options = (f"#define {name} {body}" for name, body in code.macros.items())
        others = "\n".join([*map(_plain, code.headers), *options])
        self.everything = f"{self.text}\n{others}"
        self.tokens = _Tokens(self.text, 0, len(self.text))
        self.own_macros = _macros(self.text)
        self.macros = [*self.own_macros, *_macros(others)]
        self.macro_names = {macro.name for macro in self.macros}
        self.functions = list(self._functions())
        macros = [(macro.name, macro.tokens.words) for macro in self.macros]
        types = [(name, _TOKEN.findall(of)) for of, name in _TYPEDEF.findall(self.everything)]
        self.qualifiers = _users(_QUALIFIERS, macros + types)
        self._pointer_words = _users({"*"}, [d for d in macros + types if d[0] in self.qualifiers])

    def definitions(self, name: str) -> list[_Function]:
        return [function for function in self.functions if function.name == name]

    def is_unused_kernel(self, function: _Function) -> bool:
        words, at = self.tokens.words, function.at
        start = at
        while start and words[start - 1] not in (";", "}"):
            start -= 1
        is_kernel = any("kernel" in word.lower() for word in words[start:at])
        mentions = len(re.findall(rf"\b{function.name}\b", self.everything))
        unused = mentions == len(self.definitions(function.name))
        return is_kernel and unused and function.name != self.name

    def variables(self, function: _Function) -> list[_Variable]:
        """Its parameters and all that its body declares, in order."""
        tokens, found = self.tokens, list[_Variable]()
        for part in tokens.inside(function.at + 1):
            for parameter in self._declared(part.start, part.stop, function.end):
                found.append(replace(parameter, is_pointer=True))
        for at in range(function.body + 1, function.end):
            in_for = tokens[at - 1] == "(" and tokens[at - 2] == "for"
            if _is_name(tokens[at]) and (in_for or tokens[at - 1] in ("{", "}", ";")):
                block = tokens.parents[at]
                end = tokens.after(block)
                if tokens[block] == "(":
                    end = tokens.after(tokens.find(("{", ";"), end))
                found += self._declared(at, tokens.find((";",), at), end)
        return found

    def _functions(self) -> Iterator[_Function]:
        tokens, name = self.tokens, None
        for at in tokens.walk(0, len(tokens.words)):
            if tokens[at] == "{" and name is not None and tokens[at - 1] == ")":
                yield _Function(tokens[name], name, at, tokens.after(at) - 1)
            if tokens[at] in ("{", ";", "="):
                name = None
            elif tokens[at + 1] == "(" and _is_name(tokens[at]) and tokens[at] != "__attribute__":
                name = at

    def _declared(self, start: int, stop: int, scope_end: int) -> Iterator[_Variable]:
        """Nothing unless the tokens have the shape of a declaration."""
        tokens = self.tokens
        parts = tokens.split(start, stop)
        shape, names = self._shape(parts[0])
        if not re.fullmatch(r"w[w*]*w|w+\(\*w+\)", shape) or tokens[start] == "typedef":
            return
        specifiers = {tokens[at] for at in names[:-1]}
        is_local = bool(specifiers & self.qualifiers)
        if "(" in shape and not is_local and tokens[names[-1] + 2] != "[":
            return  # a call
        for part in parts:
            shape, names = self._shape(part)
            names = [at for at in names if tokens[at] not in self.macro_names] or names
            if names:
                at, is_pointer = names[-1], "*" in shape or bool(specifiers & self._pointer_words)
                scope = range(at, scope_end)
                yield _Variable(tokens[at], at, part[-1], stop, scope, is_local, is_pointer)

    def _shape(self, part: range) -> tuple[str, list[int]]:
        """Up to its `[` or `=`, with `w` for each name; and where those names are."""
        tokens, shape, names = self.tokens, "", []
        at = part.start
        while at < part.stop and tokens[at] not in ("[", "="):
            word, following = tokens[at], at + 1
            if word == "__attribute__":
                following = tokens.after(following)
            elif word == "{" and {"struct", "union"} & {tokens[at - 1], tokens[at - 2]}:
                following = tokens.after(at)
            elif _is_name(word):
                shape += "w"
                names.append(at)
                beyond = tokens.after(following)
                is_specifier = word in self.qualifiers or tokens[beyond] in self.qualifiers
                if tokens[following] == "(" and word in self.macro_names and is_specifier:
                    following = beyond  # as in `SHARED(float) t` and `ALIGN(16) local float t`
            else:
                shape += word
            at = following
        return shape, names


def _plain(text: str) -> str:
    """Without comments and continued lines."""
    return strip_comments(text.replace("\\\n", ""))


def _is_name(word: str) -> bool:
    return word.isidentifier() and word not in _STATEMENT_WORDS


def _macros(text: str) -> list[_Macro]:
    return [
        _Macro(found[1], re.findall(r"\w+", found[2] or ""), _Tokens(text, *found.span(3)))
        for found in _DEFINE.finditer(text)
    ]


def _users(words: set[str], definitions: Sequence[tuple[str, Sequence[str]]]) -> set[str]:
    """These words, and each name whose definition leads to one of them."""
    while more := {name for name, body in definitions if not words.isdisjoint(body)} - words:
        words = words | more
    return words


def _hides_addresses(macros: Sequence[_Macro], tokens: _Tokens) -> bool:
    """Whether a `&` may reach into a macro, or out of one to its argument."""
    names = {macro.name for macro in macros if "[" in macro.tokens.words}
    names = _users(names, [(macro.name, macro.tokens.words) for macro in macros])
    places = [(tokens, names), *((m.tokens, {*names, *m.parameters}) for m in macros)]
    return any(
        word in wanted and place.is_addressed(at)
        for place, wanted in places
        for at, word in enumerate(place.words)
    )


# Rewriting


class _Rewriter:
    def __init__(self, source: _Source, arguments: Iterable[str], check_accesses: bool) -> None:
        self._source, self._tokens, self._check_accesses = source, source.tokens, check_accesses
        self.arrays = list(arguments)
        self._hidden_addresses = _hides_addresses(source.macros, source.tokens)
        # All three go by a token's span in the text.
        self._before = defaultdict[tuple[int, int], str](str)
        self._after = defaultdict[tuple[int, int], str](str)
        self._instead: dict[tuple[int, int], str] = {}

    def rewrite(self) -> str:
        source, tokens = self._source, self._tokens
        watchers, local_names = {source.name}, set[str]()
        for function in source.functions:
            if source.is_unused_kernel(function):  # its own declarations would not compile
                self._instead |= dict.fromkeys(tokens.spans[function.body + 1 : function.end], "")
                continue
            variables = source.variables(function)
            if function.name == source.name:
                self._move_declarations(variables)
            if self._check_accesses and (names := self._check_function(function, variables)):
                watchers.add(function.name)
                local_names |= names
        if not self._hidden_addresses:
            for macro in source.own_macros:
                for at, word in enumerate(macro.tokens.words):
                    if word in local_names and word not in macro.parameters:
                        self._check(macro.tokens, at)
        self._hand_on_record({name for name in watchers if source.definitions(name)})
        return self._edited()

    def _move_declarations(self, variables: Sequence[_Variable]) -> None:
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
                self._instead[tokens.spans[at]] = f"(*(autotune_of_{tokens[at]} + 0))"

    def _move(self, variable: _Variable) -> None:
        spans, name, number = self._tokens.spans, variable.name, len(self.arrays)
        pointer = f"autotune_of_{name}"
        self.arrays.append(name)
        self._instead[spans[variable.at]] = f"(*{pointer})"
        self._after[spans[variable.last]] += f" = autotune_slot(autotune_watch, {number})"
        entry = f"autotune_enter(autotune_watch, {number}, sizeof *{pointer}, {pointer})"
        more = f" if (!{entry}) return;"
        # Macros still use the old name. A pointer serves them, unless they ask for its size.
        users = [m.tokens.words for m in self._source.macros if name in m.tokens.words]
        is_array = self._tokens[variable.at + 1] == "["
        if is_array and users and not any("sizeof" in words for words in users):
            more += f" __typeof__(&**{pointer}) {name} = *{pointer};"
        self._after[spans[variable.statement_end]] += more

    def _check_function(self, function: _Function, variables: Sequence[_Variable]) -> set[str]:
        """Returns the names whose accesses are now checked."""
        tokens, declared = self._tokens, {variable.at for variable in variables}
        local = [variable for variable in variables if variable.is_local]
        names = {v.name for v in local if v.is_pointer or self._is_subscripted(v)}
        for at in range(function.body, function.end):
            if tokens[at] in names and at not in declared and not self._may_be_addressed(at):
                self._check(tokens, at)
        return names

    def _is_subscripted(self, variable: _Variable) -> bool:
        """As a typedef may hide that it is an array."""
        return any(self._tokens.words[at : at + 2] == [variable.name, "["] for at in variable.scope)

    def _may_be_addressed(self, at: int) -> bool:
        """Whether it stands in an argument of a macro that might take its address."""
        while self._hidden_addresses and (at := self._tokens.parents[at]) >= 0:
            if self._tokens[at] == "(" and self._tokens[at - 1] in self._source.macro_names:
                return True
        return False

    def _check(self, tokens: _Tokens, at: int) -> None:
        """Have the access checked, if the name at this token begins one of a known form."""
        if tokens.is_member(at) or _is_name(tokens[at - 1]):
            return
        name = self._instead.get(tokens.spans[at], tokens[at])
        end = last_subscript = at + 1
        while tokens[end] == "[" and tokens.after(end) > end + 1:
            last_subscript, end = end, tokens.after(end)
        bracket = tokens.parents[at]
        if end == at + 1:
            is_sum = tokens[end] in ("+", "-") and tokens[tokens.find(("?",), end)] != "?"
            if is_sum or tokens[end] in (",", ")"):
                self._check_argument(tokens, at, name)
            if is_sum and bracket == at - 1 and self._dereferences(tokens, bracket - 1):
                self._check_element(tokens, range(bracket - 1, tokens.after(bracket)), name, "1")
        elif tokens[at - 1] == "&" and tokens[end] in (",", ")") and tokens.is_addressed(at):
            self._check_argument(tokens, at - 1, name)
        elif not tokens.is_addressed(at):
            # A further subscript stays in local memory unless it follows a pointer held there.
            depth = len(list(tokens.walk(at + 1, last_subscript)))
            is_inside = f"AUTOTUNE_IS_ARRAY({name}{'[0]' * depth})" if depth else "1"
            self._check_element(tokens, range(at, end), name, is_inside)

    @staticmethod
    def _dereferences(tokens: _Tokens, at: int) -> bool:
        """Whether this is the star of a `*(...)` that is all there is to an access."""
        is_unary = tokens[at - 1] != ")" and not tokens.ends_operand(at - 1)
        if_condition = tokens[at - 1] == ")" and tokens[tokens.parents[at - 1] - 1] == "if"
        is_whole = tokens[tokens.after(at + 1)] not in ("[", "->") and not tokens.is_addressed(at)
        return (
            tokens[at] == "*" and tokens[at + 1] == "(" and is_whole and (is_unary or if_condition)
        )

    def _check_element(self, tokens: _Tokens, part: range, name: str, is_inside: str) -> None:
        whole = int(tokens[part.stop] != ".")
        self._wrap(tokens, part, f"AUTOTUNE_ELEMENT({name}, {is_inside}, {whole}, (")

    def _check_argument(self, tokens: _Tokens, start: int, name: str) -> None:
        """For the built-in functions that take a pointer, if theirs begins at this token."""
        bracket = tokens.parents[start]
        if tokens[bracket] != "(":
            return
        callee, parts = tokens[bracket - 1], tokens.inside(bracket)
        if self._source.definitions(callee) or callee in self._source.macro_names:
            return
        vector = _VECTOR_ACCESS.fullmatch(callee)
        if _ATOMIC.fullmatch(callee) and parts[0].start == start:
            self._wrap(tokens, parts[0], f"AUTOTUNE_POINTER({name}, ")
        elif vector and len(parts) > 1 and parts[-1].start == start:
            both = range(parts[-2].start, parts[-1].stop)
            self._wrap(tokens, both, f"0, AUTOTUNE_VECTOR({name}, {vector[1]}, ")

    def _wrap(self, tokens: _Tokens, part: range, opening: str) -> None:
        first, last = tokens.spans[part[0]], tokens.spans[part[-1]]
        if "#" in self._source.text[first[0] : last[1]]:
            return  # a directive may not stand in a macro's argument
        # Of two that open at one token, the outer is met later. Closing needs no order.
        self._before[first] = f" {opening}{self._before[first]}"
        self._after[last] += ")" * (opening.count("(") - opening.count(")"))

    def _hand_on_record(self, functions: Collection[str]) -> None:
        """Give them the group's record as a first parameter, and pass it in every call."""
        for tokens in (self._tokens, *(macro.tokens for macro in self._source.own_macros)):
            for at, word in enumerate(tokens.words):
                if word not in functions or tokens[at + 1] != "(":
                    continue
                is_call = tokens is not self._tokens or tokens.parents[at] >= 0
                added = "autotune_watch" if is_call else "AUTOTUNE_PARAMETER"
                if tokens.words[at + 2 : at + 4] == ["void", ")"]:
                    self._instead[tokens.spans[at + 2]] = ""
                elif tokens[at + 2] != ")":
                    added += ", "
                self._after[tokens.spans[at + 1]] += added

    def _edited(self) -> str:
        text, pieces, done = self._source.text, [], 0
        for span in sorted({*self._before, *self._instead, *self._after}):
            token = self._instead.get(span, text[span[0] : span[1]])
            pieces += [text[done : span[0]], self._before[span], token, self._after[span]]
            done = span[1]
        return "".join(pieces) + text[done:]
