"""Expressions on the command line. They are parsed into a tree, and never run as Python."""

import ast
import operator
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from autotune.errors import ProblemError

Values = Mapping[str, Any]
_Term = Callable[[Values], Any]

_MOST_CHARACTERS = 1000
_MOST_BITS = 128
_NUMBER = re.compile(
    r"\b(0x[\da-f]+)u?\b|(?<![\w.])0*(\d[\d_]*\.?\d*(?:e[-+]?\d+)?|\.\d+(?:e[-+]?\d+)?)[uf]?(?![\w.])",
    re.I,
)
_C_WORDS = {"&&": " and ", "||": " or ", "!": " not "}


def _divide(a: Any, b: Any) -> Any:
    """As in C: whole numbers give a whole number, rounded towards zero."""
    if isinstance(a, int) and isinstance(b, int):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    return a / b


def _bounded(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def apply(a: Any, b: Any) -> Any:
        if b > _MOST_BITS or abs(a) > 2**_MOST_BITS:
            raise OverflowError("the number is too large")
        return operation(a, b)

    return apply


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: _divide,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: _bounded(operator.pow),
    ast.LShift: _bounded(operator.lshift), ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor,
    ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Not: operator.not_,
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le,
    ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.In: lambda a, b: a in _as_tuple(b), ast.NotIn: lambda a, b: a not in _as_tuple(b),
}  # fmt: skip
_FUNCTIONS = {"min": min, "max": max}
_CONSTANTS = {"inf": float("inf"), "infinity": float("inf"), "nan": float("nan")}


@dataclass(frozen=True)
class Expression:
    """Call it with a value for each of its `names`. Commas make a tuple."""

    text: str
    where: str  # the option that it came from, for messages
    names: frozenset[str] = field(repr=False)
    _term: _Term = field(repr=False)

    def __call__(self, values: Values) -> Any:
        try:
            return self._term(values)
        except (ArithmeticError, TypeError, ValueError) as error:
            given = ", ".join(f"{name}={values[name]}" for name in sorted(self.names))
            raise ProblemError(
                f"Cannot work out {self.text!r} in {self.where}{given and ' for '}{given}: "
                f"{error}. Correct it, or leave such sizes out with --where."
            ) from None


def parse(text: str, where: str, allowed: Collection[str]) -> Expression:
    """Numbers and operators are those of C or Python. A name may be in lower case."""
    parser = _Parser(text, where, allowed)
    plain = _NUMBER.sub(lambda number: number[1] or number[2], text)
    plain = re.sub(r"&&|\|\||!(?!=)", lambda word: _C_WORDS[word[0]], plain)
    try:
        if len(text) > _MOST_CHARACTERS:
            raise parser.mistake(f"it is over {_MOST_CHARACTERS} characters long")
        term = parser.term(ast.parse(plain.strip(), mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError):
        raise parser.mistake("it is no expression") from None
    return Expression(text, where, frozenset(parser.names), term)


class _Parser:
    def __init__(self, text: str, where: str, allowed: Collection[str]) -> None:
        self._text, self._where, self._allowed = text, where, allowed
        self.names: set[str] = set()

    def mistake(self, why: str) -> ProblemError:
        return ProblemError(
            f"Cannot read {self._text[:80]!r} in {self._where}: {why}. Use numbers, operators, "
            f"min, max and the names {', '.join(self._allowed)}."
        )

    def term(self, node: ast.expr) -> _Term:
        match node:
            case ast.Constant(int() | float() | str() as value):
                return lambda _: value
            case ast.Name(name):
                return self._name(name)
            case ast.Tuple(items) | ast.List(items) | ast.Set(items):
                terms = list(map(self.term, items))
                return lambda values: tuple(term(values) for term in terms)
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                return self._applied(_OPERATORS[type(sign)], operand)
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return self._applied(_numeric(_OPERATORS[type(sign)]), left, right)
            case ast.Compare(left, signs, rights) if all(type(s) in _OPERATORS for s in signs):
                pairs = zip(signs, [left, *rights], rights, strict=False)
                terms = [self._applied(_OPERATORS[type(sign)], a, b) for sign, a, b in pairs]
                return lambda values: all(term(values) for term in terms)
            case ast.BoolOp(sign, operands):
                terms, join = list(map(self.term, operands)), all if type(sign) is ast.And else any
                return lambda values: join(term(values) for term in terms)
            case ast.Call(ast.Name(name), operands, []) if name in _FUNCTIONS:
                return self._applied(_FUNCTIONS[name], *operands)
        raise self.mistake(f"{ast.unparse(node)[:40]} is not allowed")

    def _applied(self, function: Callable[..., Any], *operands: ast.expr) -> _Term:
        terms = list(map(self.term, operands))
        return lambda values: function(*[term(values) for term in terms])

    def _name(self, given: str) -> _Term:
        if name := next((n for n in (given, given.upper()) if n in self._allowed), None):
            self.names.add(name)
            return operator.itemgetter(name)
        if (constant := _CONSTANTS.get(given.lower())) is None:
            raise self.mistake(f"{given} is no name here")
        return lambda _: constant


def _numeric(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def apply(a: Any, b: Any) -> Any:
        if not (isinstance(a, int | float) and isinstance(b, int | float)):
            raise TypeError("it needs numbers")
        return operation(a, b)

    return apply


def _as_tuple(value: Any) -> tuple[Any, ...]:
    """`L in (64)` is meant as a list of one."""
    return value if isinstance(value, tuple) else (value,)
