"""Changes to a text, gathered token by token and made all at once."""

from collections import defaultdict

from autotune.kernel.local_memory.tokens import Tokens

Span = tuple[int, int]


class Edits:
    """Each goes by a token's span, so the main text and its macros can share them."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._before = defaultdict[Span, str](str)
        self.after = defaultdict[Span, str](str)
        self.instead: dict[Span, str] = {}

    def wrap(self, tokens: Tokens, part: range, opening: str) -> bool:
        """Put these tokens into a macro's call, if they may stand in one."""
        first, last = tokens.spans[part[0]], tokens.spans[part[-1]]
        if "#" in self._text[first[0] : last[1]]:
            return False  # a directive may not stand in a macro's argument
        # Of two that open at one token, the outer comes later. Closing needs no order.
        self._before[first] = f" {opening}{self._before[first]}"
        self.after[last] += ")" * (opening.count("(") - opening.count(")"))
        return True

    def applied(self) -> str:
        text, pieces, done = self._text, [], 0
        for span in sorted({*self._before, *self.instead, *self.after}):
            token = self.instead.get(span, text[span[0] : span[1]])
            pieces += [text[done : span[0]], self._before[span], token, self.after[span]]
            done = span[1]
        return "".join(pieces) + text[done:]
