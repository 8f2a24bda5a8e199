"""Starts a worker from a process that has its imports done, as those would take a third of the tests' time."""

import multiprocessing
import os
import runpy
import subprocess
import sys
from multiprocessing.connection import Connection
from types import SimpleNamespace

_FORKSERVER = multiprocessing.get_context("forkserver")
_FORKSERVER.set_forkserver_preload(
    [
        __name__,
        "runner.worker.serve",
        "runner.backends.emulator.backend",
        "runner.backends.cuda.discovery",
        "numpy.random",
    ]
)


def _become(module, streams, environment, started):
    os.setsid()
    started.close()
    for descriptor, stream in enumerate(streams):
        os.dup2(stream.fileno(), descriptor)
        stream.close()
    os.environ.clear()
    os.environ.update(environment)
    runpy.run_module(module, run_name="__main__")


class Forked:
    """As much of Popen as a WorkerProcess uses."""

    def __init__(self, module, stdin, env):
        streams = [Connection(os.dup(descriptor)) for descriptor in (stdin, 1, 2)]
        waiting, started = multiprocessing.Pipe(duplex=False)
        self._process = _FORKSERVER.Process(target=_become, args=(module, streams, env, started))
        self._process.start()
        self.pid = self._process.pid
        for stream in (*streams, started):
            stream.close()
        # Until it has a session of its own, it cannot be killed by that.
        waiting.poll(None)

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("worker", timeout)
        return self.poll()


def _popen(command, stdin, env, start_new_session):
    if command[0] != sys.executable:
        return subprocess.Popen(command, stdin=stdin, env=env, start_new_session=start_new_session)
    return Forked(command[-1], stdin, env)


STAND_IN = SimpleNamespace(Popen=_popen, TimeoutExpired=subprocess.TimeoutExpired)
