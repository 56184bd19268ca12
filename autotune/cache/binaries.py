"""The code behind each binary that a driver gave to a program, which may load it in a later run."""

import contextlib
import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from autotune.cache import store
from autotune.kernel.code import Code

_MOST_FILES = 4096


def remember(binary: bytes, code: Code) -> None:
    """If this fails, the binary is merely unknown later."""
    path = _path(binary)
    with contextlib.suppress(OSError):
        folder().mkdir(parents=True, exist_ok=True)
        path.touch(0o600)  # it holds the program's source
        path.write_text(json.dumps(asdict(code)))
        if len(files := list(folder().glob("*.json"))) > _MOST_FILES:
            for old in sorted(files, key=lambda file: file.stat().st_atime)[: _MOST_FILES // 4]:
                old.unlink()


def recall(binary: bytes) -> Code | None:
    try:
        return json.loads(_path(binary).read_bytes(), object_hook=_as_code)  # type: ignore[no-any-return]
    except (OSError, ValueError, TypeError):
        return None


def folder() -> Path:
    return store.cache_dir() / "binaries"


def _path(binary: bytes) -> Path:
    return folder() / f"{hashlib.sha256(binary).hexdigest()}.json"


def _as_code(fields: dict[str, Any]) -> Any:
    if not isinstance(fields.get("macros"), dict):
        return fields  # the macros themselves
    fields = {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
    return Code(**fields)
