"""The compile cache. An entry is a folder that appears whole or not at all, so processes can share it."""

import json
import os
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

from runner.files.digests import digest, file_digest
from runner.spec.errors import ConfigError
from runner.toolchain.pool import POLL_S, stop_if_unwanted

# Compiles into the folder that it is given, and returns the files that the compiler read.
Compile = Callable[[Path], Sequence[Path]]

# The files that a compile read, with their digests. Each entry has one, and its home has the latest entry's.
_INDEX = "read.json"
_LAYOUT = "5"
_SYSTEM_HEADERS = (Path("/usr/include"), Path("/usr/lib"))
_COMPILER_ENVIRONMENT = ("CPATH", "CPLUS_INCLUDE_PATH", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN")


def cache_folder() -> Path:
    chosen = os.environ.get("RUNNER_CACHE_DIR")
    return Path(chosen).absolute() if chosen else platformdirs.user_cache_path("kernel-experiment-runner")


def cached(recipe: Sequence[str], compile_into: Compile) -> tuple[Path, float]:
    """The folder of products and the seconds spent compiling: 0 if the recipe and all that it read are as before."""
    home = cache_folder() / digest([_LAYOUT, *recipe, *(os.environ.get(name, "") for name in _COMPILER_ENVIRONMENT)])
    if entry := _current(home):
        return entry, 0.0
    from filelock import FileLock, Timeout

    try:
        home.mkdir(parents=True, exist_ok=True)
        # Whoever else wants the same binary waits for it instead of compiling it too.
        while True:
            stop_if_unwanted()
            with suppress(Timeout), FileLock(home / "lock", timeout=POLL_S):
                return (entry, 0.0) if (entry := _current(home)) else _compiled(home, compile_into)
    except OSError as error:
        raise ConfigError(f"cannot use the compile cache ({error}): set RUNNER_CACHE_DIR to another folder") from None


def _current(home: Path) -> Path | None:
    try:
        entry = home / digest(map(file_digest, files_read(home)))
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
        digests = {str(path): file_digest(path) for path in read}
        digests |= {str(path): Path(scratch).name for path in read if started <= path.stat().st_mtime <= time.time()}
        for folder in (products, Path(scratch)):
            (folder / _INDEX).write_text(json.dumps(digests))
        if not (entry := home / digest(digests.values())).is_dir():
            products.rename(entry)
        Path(scratch, _INDEX).replace(home / _INDEX)
    return entry, finished - started


def files_read(entry: Path) -> dict[Path, str]:
    return {Path(name): content for name, content in json.loads((entry / _INDEX).read_text()).items()}


def dependencies(rule: Path, leave_out: Path) -> list[Path]:
    """The files of a make rule that a compiler wrote, but for the system's, the cache's and those under `leave_out`."""
    listed = rule.read_text(errors="surrogateescape").replace("\\\n", " ").partition(":")[2]
    words = (re.sub(r"\\([ #])", r"\1", word) for word in re.findall(r"(?:\\.|\S)+", listed))
    # Links are not followed: one may come to point elsewhere.
    paths = {rule.parent / word.replace("$$", "$") for word in words}
    skipped = [cache_folder().resolve(), leave_out.resolve(), *_SYSTEM_HEADERS]
    prefixes = tuple(f"{folder}{os.sep}" for folder in skipped)
    # Hundreds of headers lie in a few folders.
    real_folder = cache(os.path.realpath)
    found = (path for path in paths if not f"{real_folder(path.parent)}{os.sep}".startswith(prefixes))
    return [path for path in found if not os.path.realpath(path).startswith(prefixes) and path.is_file()]
