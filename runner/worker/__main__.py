"""The worker process, which alone opens the device. Its standard input is a socket to the sweep."""

import ctypes
import gc
import os
import queue
import signal
import socket
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from runner.backends.cuda import driver
from runner.worker.timeouts import Deadline

_PR_SET_PDEATHSIG, _M_ARENA_MAX = 1, -8


def _receive(sweep: Connection, inbox: "queue.SimpleQueue[Any]") -> None:
    """Runs beside the kernel, so it sees the sweep die even while the kernel never ends."""
    with suppress(EOFError, OSError):
        while True:
            inbox.put(sweep.recv())
    os.killpg(0, signal.SIGKILL)


def main() -> NoReturn:
    if sys.platform == "linux":
        # For when a driver call that never returns holds the interpreter's lock, and so stalls _receive.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
        # Or each thread that draws inputs would keep a heap of its own, which an idle worker cannot give back.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    with socket.socket(fileno=os.dup(0)) as first:
        deadline = Deadline(socket.recv_fds(first, 1, 1)[1][0])
    sweep = Connection(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(sweep, inbox), daemon=True).start()
    # The driver starts while the rest is imported, which makes many objects and little garbage.
    early = driver.EarlyContext()
    gc.disable()

    from runner.worker.serve import serve

    serve(sweep, inbox.get, deadline, early)


if __name__ == "__main__":
    main()
