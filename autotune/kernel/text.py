"""Finding things in the text of OpenCL C: comments, includes and kernels."""

import re
from dataclasses import dataclass

_ATTRIBUTE = r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)"
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_INCLUDE = re.compile(r'#[ \t]*include\b[ \t]*(["<][^">\n]+[">])?')
_QUOTED_FILE = re.compile(r'["<][\w./ -]+\.\w+[">]')


@dataclass(frozen=True)
class Definition:
    """A kernel's definition in pieces, without comments."""

    head: str  # all that stands before the name
    arguments: str  # between the parentheses; empty if it takes none
    attributes: str  # between those and the body
    body: str  # between the braces
    end: int  # the position after the closing brace


def strip_comments(text: str) -> str:
    """Blank out comments, leaving everything else at its position."""
    return _COMMENT_OR_STRING.sub(lambda m: m[0] if m[0][0] == '"' else " " * len(m[0]), text)


def comparable(text: str) -> str:
    """Accents in comments depend on how a program decoded the file, so they do not count."""
    if not text.isascii():
        text = _COMMENT_OR_STRING.sub(
            lambda m: m[0] if m[0][0] == '"' else m[0].encode("ascii", "ignore").decode(), text
        )
    return text.strip()


def includes(text: str) -> list[str]:
    """The name in each `#include`, with its quotes or brackets; empty where it is a macro."""
    return _INCLUDE.findall(text)


def quoted_files(text: str) -> list[str]:
    """Whatever looks like a file's name in quotes or angle brackets."""
    return _QUOTED_FILE.findall(text)


def kernel_names(text: str) -> list[str]:
    """Those written out, as opposed to made by macros."""
    bare = re.sub(_ATTRIBUTE, " ", strip_comments(text))
    return list(dict.fromkeys(re.findall(r"\b(?:__)?kernel\s+void\s+(\w+)", bare)))


def find_definition(text: str, name: str) -> Definition | None:
    """None unless it is written out once: of several, only the compiler knows which counts."""
    bare = strip_comments(text)
    pattern = (
        rf"((?:(?:{_ATTRIBUTE}|\b(?:__)?kernel\b|\bvoid\b)\s*){{2,8}})\b{re.escape(name)}\s*"
        rf"\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)(\s*(?:{_ATTRIBUTE}\s*)*){{"
    )
    found = list(re.finditer(pattern, bare))
    if len(found) != 1:
        return None
    (head, arguments, attributes), start = found[0].groups(), found[0].end()
    depth = 1
    for brace in re.compile("[{}]").finditer(bare, start):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            arguments = "" if arguments.strip() in ("", "void") else arguments
            return Definition(head, arguments, attributes, bare[start : brace.start()], brace.end())
    return None
