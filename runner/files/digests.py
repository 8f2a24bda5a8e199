"""What tells one content of a file from another."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

ABSENT = "absent"


def digest(parts: Iterable[str | bytes]) -> str:
    state = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else part.encode(errors="surrogateescape")
        state.update(b"%d:" % len(data))
        state.update(data)
    return state.hexdigest()[:32]


def file_digest(path: Path) -> str:
    """ABSENT for what is not there, or cannot be read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ABSENT


@cache
def source_digest(folder: Path) -> str:
    """Of a part of this package, which does not change while it runs."""
    return digest(file_digest(file) for file in sorted(folder.rglob("*")) if file.suffix in (".py", ".h", ".cpp"))
