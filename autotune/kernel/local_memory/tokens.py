"""OpenCL C as tokens and brackets, without running the preprocessor."""

import re
from collections.abc import Collection, Iterator

from autotune.kernel.text import strip_comments

_STATEMENT_WORDS = {
    "break", "case", "continue", "default", "do", "else", "for", "goto", "if", "return", "sizeof",
    "switch", "while",
}  # fmt: skip
_OPENERS, _CLOSERS = ("(", "[", "{"), (")", "]", "}")

_TOKEN = re.compile(r"""\w+|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|->|&&|\+\+|--|##|\S""")
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w*).*", re.MULTILINE)


class Tokens:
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

    def subscripts(self, at: int) -> list[int]:
        """The opening brackets of those that follow this token."""
        found, bracket = [], at + 1
        while self[bracket] == "[" and self.after(bracket) > bracket + 1:
            found.append(bracket)
            bracket = self.after(bracket)
        return found

    def ends_operand(self, at: int) -> bool:
        """If so, a `&` or `*` after it is binary. What may be a cast does not count."""
        if self[at] == ")":
            held = self.words[self.parents[at] + 1 : at]
            return not all(word == "*" or word.isidentifier() for word in held)
        return self[at] in ("]", "++", "--") or self[at][:1].isdigit() or is_name(self[at])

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


def plain(text: str) -> str:
    """Without comments and continued lines."""
    return strip_comments(text.replace("\\\n", ""))


def is_name(word: str) -> bool:
    return word.isidentifier() and word not in _STATEMENT_WORDS


def words_of(text: str) -> list[str]:
    return _TOKEN.findall(text)
