"""The compile cache. An entry is a folder that appears whole or not at all, so processes can share it."""

import json
import os
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import platformdirs

from runner.spec.errors import ConfigError
from runner.toolchain.sources import digest, file_digest

# Compiles into the folder that it is given, and returns the files that the compiler read.
Compile = Callable[[Path], Sequence[Path]]

# Lists the files that the last compile read.
_INDEX = "read.json"
_COMPILER_ENVIRONMENT = ("CPATH", "CPLUS_INCLUDE_PATH", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN")


def cache_folder() -> Path:
    chosen = os.environ.get("RUNNER_CACHE_DIR")
    return Path(chosen).absolute() if chosen else platformdirs.user_cache_path("kernel-experiment-runner")


def cached(recipe: Sequence[str], compile_into: Compile) -> tuple[Path, float]:
    """The folder of products and the seconds spent compiling: 0 if the recipe and all that it read are as before."""
    home = cache_folder() / digest([*recipe, *(os.environ.get(name, "") for name in _COMPILER_ENVIRONMENT)])
    if entry := _current(home):
        return entry, 0.0
    from filelock import FileLock

    try:
        home.mkdir(parents=True, exist_ok=True)
        # Whoever else wants the same binary waits for it instead of compiling it too.
        with FileLock(home / "lock"):
            return (entry, 0.0) if (entry := _current(home)) else _compiled(home, compile_into)
    except OSError as error:
        raise ConfigError(f"cannot use the compile cache ({error}): set RUNNER_CACHE_DIR to another folder") from None


def _current(home: Path) -> Path | None:
    try:
        entry = home / _state_of([Path(name) for name in json.loads((home / _INDEX).read_text())])
    except (OSError, ValueError):
        return None
    return entry if entry.is_dir() else None


def _compiled(home: Path, compile_into: Compile) -> tuple[Path, float]:
    with tempfile.TemporaryDirectory(dir=home, prefix="partial-") as scratch:
        started, products = time.time(), Path(scratch, "products")
        products.mkdir()
        read = sorted(set(compile_into(products)))
        finished = time.time()
        # A file saved while the compiler ran may differ from what it read: such products serve only this once.
        settled = not any(started <= path.stat().st_mtime <= finished for path in read)
        entry = home / (_state_of(read) if settled else Path(scratch).name.replace("partial", "once"))
        if not entry.is_dir():
            products.rename(entry)
        index = Path(scratch, _INDEX)
        index.write_text(json.dumps(list(map(str, read))))
        index.replace(home / _INDEX)
    return entry, finished - started


def _state_of(files: Sequence[Path]) -> str:
    return digest(map(file_digest, files))


def dependencies(rule: Path, leave_out: Path | None = None) -> list[Path]:
    """The files of a make rule that a compiler wrote, but for those under `leave_out` or beside the rule."""
    listed = rule.read_text(errors="surrogateescape").replace("\\\n", " ").partition(":")[2]
    words = (re.sub(r"\\([ #])", r"\1", word) for word in re.findall(r"(?:\\.|\S)+", listed))
    paths = {(rule.parent / word.replace("$$", "$")).resolve() for word in words}
    skipped = [rule.parent.resolve(), *([leave_out] if leave_out else [])]
    return [path for path in paths if not any(map(path.is_relative_to, skipped)) and path.is_file()]
