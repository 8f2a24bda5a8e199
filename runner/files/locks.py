"""The files by which all of a machine's runs, whoever's they are, know of each other on a GPU."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

from runner.files.paths import typed_path

_FLAGS = os.O_NOFOLLOW | os.O_NONBLOCK


def lock_path(name: str) -> Path:
    # Not TMPDIR, which differs between users and between jobs.
    return typed_path(os.environ.get("RUNNER_LOCK_DIR") or "/tmp") / f"kernel-experiment-runner-{name}"


def open_for_all(path: Path) -> int:
    """For writing where that is allowed, as NFS grants an exclusive lock on nothing less."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL)
    except FileExistsError:
        try:
            return os.open(path, os.O_RDWR | _FLAGS)
        except PermissionError:
            # The first release made them read-only.
            descriptor = os.open(path, os.O_RDONLY | _FLAGS)
        if os.fstat(descriptor).st_uid != os.geteuid():
            return descriptor
    os.fchmod(descriptor, 0o666)
    os.close(descriptor)
    return os.open(path, os.O_RDWR | _FLAGS)


def try_lock(descriptor: int, how: int = fcntl.LOCK_EX) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, how | fcntl.LOCK_NB)
        return True
    return False
