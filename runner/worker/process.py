"""Starts, keeps and ends worker processes. Light to import, so that one can start before the config is read."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Collection, Hashable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection

import psutil

from runner.files.text import in_the_c_locale
from runner.worker import timeouts


@dataclass(frozen=True)
class Open:
    """Comes first, and after each Rest. The answer is the Device as it now is. `folder` is the one to work in."""

    backend: str
    index: int
    folder: str


@dataclass(frozen=True)
class Rest:
    """Free all that the jobs so far have left. The answer is the same."""


_MODULE = "runner.worker"
_EXIT_LIMIT_S = 60
_SMALL_BYTES = 2**31
_LOOK_EVERY_S = 1


class WorkerProcess:
    """`wrapper` is a tool to run it under."""

    def __init__(self, wrapper: Sequence[str] = (), sees_gpus: bool = True) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs, tempfile.TemporaryFile() as shared:
            shared.truncate(timeouts.NBYTES)
            self.deadline = timeouts.Deadline(shared.fileno())
            socket.send_fds(ours, [b"."], [shared.fileno()])
            # Not multiprocessing, which would run the user's script again. A session of its own keeps Ctrl-C away.
            self._process = subprocess.Popen(
                [*wrapper, sys.executable, "-m", _MODULE],
                stdin=theirs.fileno(),
                env=(in_the_c_locale() if wrapper else os.environ)
                | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
                | ({} if sees_gpus else {"CUDA_VISIBLE_DEVICES": ""}),
                start_new_session=True,
            )
            self.connection = Connection(ours.detach())
        self.may_have_cooperated = False
        self.linked_code = frozenset[str]()

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def ending(self) -> str:
        """Waits for the process to end, and says how it did."""
        try:
            code = self._process.wait(_EXIT_LIMIT_S)
        except subprocess.TimeoutExpired:
            return "stopped answering"
        if code >= 0:
            return f"exited with code {code}"
        return f"was ended by {signal.Signals(-code).name}" + (" (out of memory?)" if -code == signal.SIGKILL else "")

    def kill(self) -> None:
        self._send_kill()
        self._process.wait()

    def dismiss(self) -> None:
        """As `kill`, but waits only for a large one. A small one is gone before another could open the GPU."""
        is_small = False
        with suppress(psutil.Error):
            is_small = psutil.Process(self._process.pid).memory_info().rss < _SMALL_BYTES
        self._send_kill()
        if is_small:
            threading.Thread(target=self._process.wait, daemon=True).start()
        else:
            self._process.wait()

    def _send_kill(self) -> None:
        if self.is_running:
            # A wrapper may have put the worker in another process group.
            with suppress(psutil.Error):
                for child in psutil.Process(self._process.pid).children(recursive=True):
                    child.kill()
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)


_started_early: list[WorkerProcess] = []


@contextmanager
def head_start() -> Iterator[None]:
    """The driver takes about a second to start, which can pass while the caller imports and composes."""
    _started_early.append(WorkerProcess())
    try:
        yield
    finally:
        while _started_early:
            _started_early.pop().kill()


def start(wrapper: Sequence[str] = (), sees_gpus: bool = True) -> WorkerProcess:
    if _started_early and sees_gpus and not wrapper:
        return _started_early.pop()
    if threading.current_thread() is threading.main_thread():
        return WorkerProcess(wrapper, sees_gpus)
    started: Future[WorkerProcess] = Future()
    threading.Thread(target=_start_and_stay, args=(wrapper, sees_gpus, started), daemon=True).start()
    return started.result()


def _start_and_stay(wrapper: Sequence[str], sees_gpus: bool, started: Future[WorkerProcess]) -> None:
    """Linux ends a worker with the thread that started it, not the process."""
    try:
        started.set_result(worker := WorkerProcess(wrapper, sees_gpus))
    except Exception as error:
        started.set_exception(error)
        return
    while worker.is_running:
        time.sleep(_LOOK_EVERY_S)


# It changes with each test, and means nothing to a worker.
_IGNORED = "PYTEST_CURRENT_TEST"


@dataclass(frozen=True)
class Idle:
    """`backends` are the values of that key which it serves."""

    process: WorkerProcess
    backends: Collection[str]
    started_in: Hashable


_lock = threading.Lock()
# By the device's index.
_kept: dict[int, Idle] = {}


def surroundings() -> Hashable:
    """What a worker inherits as it starts, and so must still be the same for it to serve."""
    streams = []
    for descriptor in (1, 2):
        with suppress(OSError):
            status = os.fstat(descriptor)
            streams.append((status.st_dev, status.st_ino))
    environment = frozenset(item for item in os.environ.items() if item[0] != _IGNORED)
    return environment, tuple(map(os.path.abspath, sys.path)), tuple(streams)


def keep(index: int, worker: Idle) -> None:
    with _lock:
        replaced, _kept[index] = _kept.get(index), worker
    if replaced:
        replaced.process.dismiss()


def take(backend: str, index: int) -> WorkerProcess | None:
    with _lock:
        worker = _kept.pop(index, None)
    if worker and not (
        backend in worker.backends and worker.process.is_running and worker.started_in == surroundings()
    ):
        worker.process.kill()
        return None
    return worker.process if worker else None


def dismiss_all() -> None:
    with _lock:
        while _kept:
            _kept.popitem()[1].process.kill()


def _forget_all() -> None:
    """A forked child must not talk to its parent's workers, nor keep their sockets open."""
    while _kept:
        _kept.popitem()[1].process.connection.close()


os.register_at_fork(after_in_child=_forget_all)
