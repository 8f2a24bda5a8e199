"""The sweep's side of a worker."""

import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

from runner.measure.job import Job, Outcome
from runner.measure.output import Transcript
from runner.spec.errors import ConfigError, Crashed, Reported, Status, TimedOut
from runner.spec.hardware.device import Device
from runner.spec.plan import ShapeQuery
from runner.worker import process
from runner.worker.process import Open, Rest

Meanwhile = Callable[[], None]

# The index of a worker that runs while others time kernels, and so must not even open a GPU.
BESIDE_THE_GPUS = -1

_START_LIMIT_S = 300
_POLL_S = 0.02
_REST_LIMIT_S = 30
_STOPPED = "the sweep was stopped"


class WorkerHandle:
    """Starts at once, and again after each job that ends it. `wrapper` is a tool to run it under.

    One that `is_kept` leaves its process to the next such handle.
    """

    def __init__(self, backend: str, index: int, wrapper: Sequence[str] = (), is_kept: bool = False) -> None:
        self._backend, self.index, self._wrapper = backend, index, wrapper
        self._asked_for, self._is_kept = backend, is_kept
        self._closed = self._is_busy = False
        self._lock = threading.Lock()
        self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self) -> None:
        with self._lock:
            if self._closed:
                raise ConfigError(_STOPPED)
            self._started_in = self._is_kept and process.surroundings()
            kept = process.take(self._backend, self.index) if self._is_kept else None
            self._process = kept or process.start(self._wrapper, sees_gpus=self.index != BESIDE_THE_GPUS)
        self._device: Device | None = None
        with suppress(OSError):
            self._process.connection.send(Open(self._backend, self.index, str(Path.cwd())))

    @property
    def device(self) -> Device:
        if self._device is None:
            connection = self._process.connection
            try:
                greeting = connection.recv() if connection.poll(_START_LIMIT_S) else None
            except (EOFError, OSError):
                raise ConfigError(f"the worker {self._process.ending()} before it had opened the device") from None
            if not isinstance(greeting, Device):
                raise greeting or ConfigError(f"the device did not open within {_START_LIMIT_S} s")
            self._device, self._backend = greeting, greeting.backend
        return self._device

    def run(self, job: Job | ShapeQuery, meanwhile: Meanwhile = lambda: None) -> Outcome:
        if isinstance(job, ShapeQuery) or not job.binary.library:
            return self._exchange(job, meanwhile)
        with tempfile.TemporaryDirectory() as folder:
            outcome = self._exchange(replace(job, transcript=(transcript := Transcript(Path(folder)))), meanwhile)
            transcript.show()
            if outcome.status is Status.CRASHED and (lines := transcript.last_lines()):
                return replace(outcome, findings=(*outcome.findings, Reported("it last printed", "\n".join(lines))))
        return outcome

    def _exchange(self, job: Job | ShapeQuery, meanwhile: Meanwhile) -> Outcome:
        with self._lock:
            if self._closed:
                raise ConfigError(_STOPPED)
            self._is_busy = True
        if isinstance(job, Job) and self._process.may_have_cooperated and may_sync_without_cooperating(job):
            self._process.kill()
        # A user's library may be impossible to unload, and its symbols would then stand in for a rebuilt one's.
        linked = job.binary.linked_code if isinstance(job, Job) else frozenset()
        if linked and self._process.linked_code not in (linked, frozenset()):
            self._process.kill()
        if not self._process.is_running:
            self._start()
        self._process.linked_code |= linked
        if self.device.is_gpu and isinstance(job, Job):
            self._process.may_have_cooperated |= may_cooperate(job)
        self._process.deadline.lift()
        with suppress(OSError):
            self._process.connection.send(job)
        meanwhile()
        try:
            outcome = self._await_outcome()
        except (EOFError, OSError):
            outcome = Outcome.of(Crashed(f"the worker {self._process.ending()}"))
        if (outcome.needs_new_worker or outcome.status in (Status.CRASHED, Status.TIMEOUT)) and not self._wrapper:
            self._process.kill()
        self._is_busy = False
        return outcome

    def _await_outcome(self) -> Outcome:
        while not self._process.connection.poll(_POLL_S):
            if seconds := self._process.deadline.overrun:
                remedy = "if it only needs longer, raise timeout="
                running = f"{self._process.deadline.culprit} still running".lstrip()
                return Outcome.of(TimedOut(f"{running} after {seconds:g} s; {remedy}"))
        message: Outcome | ConfigError = self._process.connection.recv()
        if isinstance(message, ConfigError):
            raise message
        return message

    def make_way(self) -> None:
        """For a worker under a tool, where the GPU takes one process at a time. The next job starts this one again."""
        if self.device.is_exclusive:
            self._process.kill()

    def finish(self) -> None:
        """Lets the worker end by itself, so that a wrapper can write its report."""
        with suppress(OSError):
            self._process.connection.send(None)
        self._process.ending()

    def close(self) -> None:
        """May be called from another thread than `run`, which then returns."""
        with self._lock:
            if self._closed:
                return
            self._closed = True
            # Nobody else could open an exclusive GPU until this one is gone.
            if self._wrapper or (self._device and self._device.is_exclusive):
                self._process.kill()
            elif self._is_kept and self._device and not self._is_busy and self._comes_to_rest():
                backends = {self._asked_for, self._backend, *["auto"] * self._device.is_gpu}
                process.keep(self.index, process.Idle(self._process, backends, self._started_in))
            else:
                self._process.dismiss()

    def _comes_to_rest(self) -> bool:
        connection = self._process.connection
        with suppress(EOFError, OSError):
            connection.send(Rest())
            return connection.poll(_REST_LIMIT_S) and connection.recv() == Rest()
        return False


def _may_sync_from_host_code(job: Job) -> bool:
    """How host code launches is not known."""
    return job.binary.may_sync_grid and bool(job.binary.library)


def may_cooperate(job: Job) -> bool:
    return any(launch.cooperative for launch in job.plan.launches) or _may_sync_from_host_code(job)


def may_sync_without_cooperating(job: Job) -> bool:
    has_ordinary_launch = not all(launch.cooperative for launch in job.plan.launches)
    return (job.binary.may_sync_grid and has_ordinary_launch) or _may_sync_from_host_code(job)
