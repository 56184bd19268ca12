"""The macros, functions and variables that a source declares."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from autotune.kernel.code import Code
from autotune.kernel.local_memory.tokens import Tokens, is_name, plain, words_of

_QUALIFIERS = {"local", "__local"}
_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(?:\(([^)\n]*)\))?(.*)", re.MULTILINE)
_TYPEDEF = re.compile(r"\btypedef\b([^;{]*?)(\w+)\s*(?:\[[^;]*)?;")


@dataclass(frozen=True)
class Macro:
    name: str
    parameters: Collection[str]
    tokens: Tokens


@dataclass(frozen=True)
class Function:
    name: str
    at: int  # the token of its name
    body: int  # its opening brace
    end: int  # its closing brace


@dataclass(frozen=True)
class Variable:
    name: str
    at: int  # the token of its name
    last: int  # the last token of its declarator
    statement_end: int
    scope: range
    is_local: bool  # local memory, or a pointer to it
    is_pointer: bool


class Outline:
    """The functions and variables of the main file, under every `#if`."""

    def __init__(self, code: Code) -> None:
        self.name, self.text = code.name, plain(code.text)
        options = (f"#define {name} {body}" for name, body in code.macros.items())
        others = "\n".join([*map(plain, code.headers), *options])
        self.everything = f"{self.text}\n{others}"
        self.tokens = Tokens(self.text, 0, len(self.text))
        self.own_macros = _macros(self.text)
        self.macros = [*self.own_macros, *_macros(others)]
        self.macro_names = {macro.name for macro in self.macros}
        self.functions = list(functions_in(self.tokens))
        macros = [(macro.name, macro.tokens.words) for macro in self.macros]
        types = [(name, words_of(of)) for of, name in _TYPEDEF.findall(self.everything)]
        self.qualifiers = users(_QUALIFIERS, macros + types)
        self._pointer_words = users({"*"}, [d for d in macros + types if d[0] in self.qualifiers])

    def definitions(self, name: str) -> list[Function]:
        return [function for function in self.functions if function.name == name]

    def reaches_local_memory(self, name: str) -> bool:
        """Whether this function names it, or one that it calls does."""
        bodies = [(f.name, self.tokens.words[f.body : f.end]) for f in self.functions]
        return name in users(self.qualifiers, bodies)

    def is_unused_kernel(self, tokens: Tokens, function: Function) -> bool:
        """As far as can be seen: a macro may hide a call."""
        start = function.at
        while start and tokens[start - 1] not in (";", "}"):
            start -= 1
        head = set(tokens.words[start : function.at])
        if function.name == self.name or not any("kernel" in word.lower() for word in head):
            return False
        has_local = not self.qualifiers.isdisjoint(tokens.words[function.body : function.end])
        if tokens is not self.tokens:  # a macro makes it, under any name
            return has_local and "void" in head and bool(self.definitions(self.name))
        # Where keeping it may spoil the copy, a variable of the same name must not count.
        use = rf"\b{function.name}\s*\(" if has_local else rf"\b{function.name}\b"
        return len(re.findall(use, self.everything)) == len(self.definitions(function.name))

    def variables(self, function: Function) -> list[Variable]:
        """Its parameters and all that its body declares, in order."""
        tokens, found = self.tokens, list[Variable]()
        for part in tokens.inside(function.at + 1):
            for parameter in self._declared(part.start, part.stop, function.end):
                found.append(replace(parameter, is_pointer=True))
        for at in range(function.body + 1, function.end):
            in_for = tokens[at - 1] == "(" and tokens[at - 2] == "for"
            if is_name(tokens[at]) and (in_for or tokens[at - 1] in ("{", "}", ";")):
                block = tokens.parents[at]
                end = tokens.after(block)
                if tokens[block] == "(":
                    end = tokens.after(tokens.find(("{", ";"), end))
                found += self._declared(at, tokens.find((";",), at), end)
        return found

    def _declared(self, start: int, stop: int, scope_end: int) -> Iterator[Variable]:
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
                yield Variable(tokens[at], at, part[-1], stop, scope, is_local, is_pointer)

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
            elif is_name(word):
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


def functions_in(tokens: Tokens) -> Iterator[Function]:
    name = None
    for at in tokens.walk(0, len(tokens.words)):
        if tokens[at] == "{" and name is not None and tokens[at - 1] == ")":
            yield Function(tokens[name], name, at, tokens.after(at) - 1)
        if tokens[at] in ("{", ";", "="):
            name = None
        elif tokens[at + 1] == "(" and is_name(tokens[at]) and tokens[at] != "__attribute__":
            name = at


def _macros(text: str) -> list[Macro]:
    return [
        Macro(found[1], re.findall(r"\w+", found[2] or ""), Tokens(text, *found.span(3)))
        for found in _DEFINE.finditer(text)
    ]


def users(words: set[str], definitions: Sequence[tuple[str, Sequence[str]]]) -> set[str]:
    """These words, and each name whose definition leads to one of them."""
    while more := {name for name, body in definitions if not words.isdisjoint(body)} - words:
        words = words | more
    return words
