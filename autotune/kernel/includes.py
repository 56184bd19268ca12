"""Which of a kernel's headers an `#include` means."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from autotune.kernel.code import MAX_SOURCE_BYTES
from autotune.kernel.tokens import Budget, Choice, Doubt, Item, clean, parse

# Names that a driver may define are tests of its features, not guards.
_GUARD = re.compile(
    r"\s*+#\s*+(?:ifndef\s|if\s*+!\s*+defined\b)[\s(]*+(?!cl_|CL_|__opencl)(\w++)[\s)]*+"
    r"#\s*+define\s++\1(?:[ \t]++1)?[ \t]*+\n"
)


@dataclass(frozen=True)
class Header:
    """A file that has been read."""

    path: Path
    items: Sequence[Item]  # what stands inside its guard, if it has one
    guard: str  # the macro that keeps it from being read twice, or ""


class Headers:
    """`Code.headers` has texts without names, so the files tell which text is whose."""

    def __init__(self, texts: Sequence[str], folders: Sequence[str], budget: Budget) -> None:
        self._texts, self._folders, self._budget = set(texts), folders, budget
        self._files: dict[Path, Header | None] = {}
        self._found: dict[tuple[str, Path | None], list[Header]] = {}

    def find(self, name: str, includer: Path | None) -> list[Header]:
        """Each header that a driver may take for the name. Raises `Doubt` if there is none."""
        if (name, includer) not in self._found:
            folders = [str(includer.parent), *self._folders] if includer else self._folders
            headers = filter(None, (self._read(Path(folder, name)) for folder in folders))
            self._found[name, includer] = list({h.path: h for h in headers}.values())
        if not self._found[name, includer]:
            raise Doubt(f"it includes {name[:80]}, which was not found")
        return self._found[name, includer]

    def _read(self, path: Path) -> Header | None:
        try:
            if not path.is_file() or path.stat().st_size > MAX_SOURCE_BYTES:
                return None
            path = path.resolve()
            if path not in self._files:
                text = path.read_text(encoding="utf-8-sig", errors="replace")
                self._files[path] = self._parse(path, text) if text in self._texts else None
        except (OSError, ValueError):
            return None
        return self._files[path]

    def _parse(self, path: Path, text: str) -> Header:
        self._budget.earn(len(text))
        text = clean(text)
        items = parse(text, path)
        match items, _GUARD.match(text):
            case [Choice(branches=(inside, ()))], re.Match() as guard:
                return Header(path, inside, guard[1])
        return Header(path, items, "")
