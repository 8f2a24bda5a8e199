"""The compile cache. An entry is a folder that appears whole or not at all, so processes can share it.

Over its limit, the entries that were used longest ago go first.
"""

import fcntl
import json
import os
import platform
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

from runner.files.digests import digest, file_digest
from runner.files.paths import typed_path
from runner.spec.errors import ConfigError
from runner.spec.units import parse_count
from runner.toolchain.pool import POLL_S, stop_if_unwanted

# Compiles into the folder that it is given, and returns the files that the compiler read.
Compile = Callable[[Path], Sequence[Path]]

# The files that a compile read, with their digests. Each entry has one, and its home has the latest entry's.
_INDEX = "read.json"
# A digest of an entry's other files.
_SEAL = "seal"
_LAYOUT = "6"
_USUAL_LIMIT = "4G"
_SYSTEM_FOLDERS = tuple(map(Path, ["/usr/include", "/usr/lib", "/usr/lib64", "/lib", "/lib64"]))
# What nvcc, the tools that it runs, the host's compiler and its linker take from the environment.
_COMPILER_VARIABLES = re.compile(
    r"NVCC_\w+|(OCG|CUDAFE|NVVM|LLVMC|PTXAS|NVLINK)_FLAGS|NV_NVVM_VERSION|(SYSTEM_)?INCLUDES|LIBRARIES"
    r"|CPATH|C(PLUS)?_INCLUDE_PATH|LIBRARY_PATH|LD_RUN_PATH|COMPILER_PATH|GCC_EXEC_PREFIX"
)


class UnusableCache(ConfigError):
    pass


def compiler_environment() -> list[str]:
    return sorted(f"{name}={os.environ[name]}" for name in filter(_COMPILER_VARIABLES.fullmatch, os.environ))


def cache_folder() -> Path:
    chosen = os.environ.get("RUNNER_CACHE_DIR")
    return typed_path(chosen).absolute() if chosen else platformdirs.user_cache_path("kernel-experiment-runner")


def _limit_bytes() -> int:
    written = os.environ.get("RUNNER_CACHE_LIMIT") or _USUAL_LIMIT
    try:
        return parse_count(written.strip().upper().removesuffix("B"))
    except ValueError:
        raise UnusableCache(f"RUNNER_CACHE_LIMIT={written}: write a number of bytes, such as 500M or 4G") from None


def cached(recipe: Sequence[str], compile_into: Compile) -> tuple[Path, float]:
    """The folder of products and the seconds spent compiling: 0 if the recipe and all that it read are as before."""
    # Machines of two kinds may share a home folder, and have their compilers at one path.
    setting = [_LAYOUT, platform.machine(), *compiler_environment()]
    limit, home = _limit_bytes(), cache_folder() / digest([*setting, *recipe])
    use(home)
    if entry := _current(home):
        return entry, 0.0
    try:
        entry, seconds = _compiled_once(home, compile_into)
    except OSError as error:
        remedy = "set RUNNER_CACHE_DIR to a folder that you can write to"
        raise UnusableCache(f"cannot write to the compile cache, {home.parent} ({error.strerror}): {remedy}") from None
    note_growth(home, limit, _INDEX)
    return entry, seconds


def _compiled_once(home: Path, compile_into: Compile) -> tuple[Path, float]:
    """Whoever else wants the same binary waits for it instead of compiling it too."""
    from filelock import FileLock, Timeout

    if home.is_file():
        home.unlink(missing_ok=True)
    home.mkdir(parents=True, exist_ok=True)
    while True:
        stop_if_unwanted()
        with suppress(Timeout), FileLock(home / "lock", timeout=POLL_S):
            return (entry, 0.0) if (entry := _current(home)) else _compiled(home, compile_into)


def _current(home: Path) -> Path | None:
    try:
        entry = home / digest(map(file_digest, files_read(home)))
    except (OSError, ValueError, AttributeError):
        return None
    return entry if _is_intact(entry) else None


def _seal_of(entry: Path) -> bytes:
    files = (file for file in sorted(entry.iterdir()) if file.name != _SEAL and not file.name.startswith("."))
    return digest(part for file in files for part in (file.name, file_digest(file))).encode()


def _is_intact(entry: Path) -> bool:
    try:
        return (entry / _SEAL).read_bytes() == _seal_of(entry)
    except OSError:
        return False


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
        (products / _SEAL).write_bytes(_seal_of(products))
        if not _is_intact(entry := home / digest(digests.values())):
            with suppress(FileNotFoundError):
                entry.rename(Path(scratch, "damaged"))
            products.rename(entry)
        Path(scratch, _INDEX).replace(home / _INDEX)
    return entry, finished - started


def files_read(entry: Path) -> dict[Path, str]:
    return {Path(name): content for name, content in json.loads((entry / _INDEX).read_text()).items()}


def dependencies(rule: Path, *leave_out: Path) -> list[Path]:
    """The user's own files in a make rule that a compiler wrote."""
    listed = rule.read_text(errors="surrogateescape").replace("\\\n", " ").partition(":")[2]
    words = re.findall(r"(?:[^\\\s]+|\\.?)+", listed)
    names = {word.replace("\\ ", " ").replace("\\#", "#").replace("$$", "$") for word in words}
    # Links are not followed: one may come to point elsewhere.
    return own_files(names, leave_out, rule.parent)


def own_files(paths: Iterable[Path | str], leave_out: Iterable[Path], base: Path = Path()) -> list[Path]:
    """Those that exist, but for the system's, the cache's and those under `leave_out`."""
    skipped = [folder.resolve() for folder in (cache_folder(), *leave_out, *_SYSTEM_FOLDERS)]
    prefixes = tuple(f"{folder}{os.sep}" for folder in skipped)
    # Hundreds of headers lie in a few folders. A Path for each would hold up the other compiles' threads.
    is_skipped = cache(lambda folder: f"{os.path.realpath(base / folder)}{os.sep}".startswith(prefixes))
    found = (base / path for path in paths if not is_skipped(os.path.dirname(path)))  # noqa: PTH120
    return [path for path in found if not os.path.realpath(path).startswith(prefixes) and path.is_file()]


_ITEM = re.compile(r"[0-9a-f]{32}")
# A process locks one byte of this file for each item that it has used, until it ends.
_IN_USE = "in-use"
# A line for each addition since the cache was last measured, which takes long.
_ADDED = "added"
_MEASURED_EVERY = 0.1

# Such locks do not tell a process's threads apart.
_used_here: set[Path] = set()
_deciding = threading.Lock()


@cache
def _locks(folder: Path) -> int:
    """Never closed, as that would drop them."""
    folder.mkdir(parents=True, exist_ok=True)
    return os.open(folder / _IN_USE, os.O_RDWR | os.O_CREAT, 0o666)


def _lock(item: Path, how: int) -> None:
    fcntl.lockf(_locks(item.parent), how, 1, int(item.name[:15], 16))


def use(item: Path) -> None:
    """It is not evicted while this process lives. A cache that cannot be written to loses nothing anyway."""
    with _deciding, suppress(OSError):
        _used_here.add(item)
        _lock(item, fcntl.LOCK_SH)
        os.utime(item)


def note_growth(item: Path, limit: int, mark: str) -> None:
    """`item` has just been added to. Items have a file called `mark`, and nothing else beside them is touched."""
    with suppress(OSError):
        is_measured = (log := item.with_name(_ADDED)).exists()
        with log.open("a") as file:
            file.write(f"{_disk_bytes(item)}\n")
        growth = sum(map(int, re.findall(rb"\d{1,18}", log.read_bytes())))
        if growth > _MEASURED_EVERY * limit or not is_measured:
            log.write_bytes(b"")
            _shrink(sorted(_items(item.parent, mark)), (1 - _MEASURED_EVERY) * limit)


def _shrink(items: list[tuple[float, int, Path]], most: float) -> None:
    total = sum(nbytes for _, nbytes, _ in items)
    for _, nbytes, item in items:
        if total > most and _evicted(item):
            total -= nbytes


def _items(folder: Path, mark: str) -> Iterator[tuple[float, int, Path]]:
    for item in folder.iterdir():
        with suppress(OSError):
            if _ITEM.fullmatch(item.name) and (item / mark).exists():
                yield item.stat().st_mtime, _disk_bytes(item), item


def _evicted(item: Path) -> bool:
    with _deciding, suppress(OSError):
        if item not in _used_here:
            _lock(item, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(item, ignore_errors=True)
            _lock(item, fcntl.LOCK_UN)
            return True
    return False


def _disk_bytes(folder: Path) -> int:
    return 512 * sum(path.lstat().st_blocks for path in (folder, *folder.rglob("*")))
