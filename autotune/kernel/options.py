"""Build options, sorted into include folders, macros and other flags."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

# Added by pyopencl or by the tuner; they do not change the code that runs.
_NEUTRAL = {"-cl-kernel-arg-info", "PYOPENCL_USING_OCLGRIND"}
_WORD = re.compile(r'(?:"[^"]*"|\S)+')


def sort_options(options: Sequence[str]) -> tuple[list[str], tuple[str, ...], dict[str, str]]:
    """The `-I` folders, the other flags and the `-D` macros."""
    folders, flags, macros = [], [], {}
    words = _words(options)
    for word in words:
        if word[:2] not in ("-I", "-D"):
            flags.append(word)
            continue
        value = word[2:].strip() or next(words, "")
        if word[1] == "I":
            folders.append(value.strip('"'))
        else:
            name, equals, body = value.partition("=")
            macros[name] = body if equals else "1"
    return (
        folders,
        tuple(flag for flag in flags if flag not in _NEUTRAL),
        {name: body for name, body in macros.items() if name not in _NEUTRAL},
    )


def _words(options: Sequence[str]) -> Iterator[str]:
    """pyopencl joins options with spaces, so one item may hold several; a folder stays whole."""
    previous = ""
    for option in options:
        folder = option if previous == "-I" else option[2:].strip() if option[:2] == "-I" else ""
        yield from [option] if folder and Path(folder).is_dir() else _WORD.findall(option)
        previous = option
