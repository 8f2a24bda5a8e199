"""What the worker does: runs each job that it is sent, and answers with its outcome."""

import gc
import importlib
import os
import sys
import traceback
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, cast

from runner.backends.cuda.driver import EarlyContext
from runner.backends.host import release_heap
from runner.backends.protocol import Backend
from runner.backends.selection import import_likely_backend, open_backend
from runner.measure.datasets import dataset_for, dataset_of, forget_dataset, is_kept
from runner.measure.job import Job, Mode, Outcome
from runner.measure.loaded import Session
from runner.measure.output import flush_all, skip_exit_handlers
from runner.measure.point import run_point
from runner.measure.python_steps import PythonSteps
from runner.measure.verify.findings import WroteOutside
from runner.measure.verify.reference import refusal_of_the_reference
from runner.measure.workspace import Workspace
from runner.results.warnings import RowWarning
from runner.spec.errors import ConfigError, Crashed, Invalid, PointFailure, Reported, Skipped, Status
from runner.spec.plan import Plan, ShapeQuery
from runner.usercode.calls import Refusal, code_of, forget_code
from runner.usercode.extensions import has_loaded_operators
from runner.usercode.libraries import adapt_libraries, release_libraries, versions
from runner.usercode.reads import Reads
from runner.worker.process import Open, Rest
from runner.worker.timeouts import Deadline, WorkerTimeouts

if TYPE_CHECKING:
    from runner.backends.emulator.backend import EmulatorBackend

# Under a sanitizer or a profiler.
WATCHED_SLOWDOWN = 20
_MODULES_OF_A_LIBRARY = 50
_ONLY_FULL_SIZE = "the candidate refuses the shrunk sizes: give those that it needs as params, or use a GPU"


class _Worker:
    def __init__(self, backend: Backend, sweep: Connection, deadline: Deadline) -> None:
        self._backend, self._sweep, self._deadline = backend, sweep, deadline
        self._workspace, self._environment = Workspace(), os.environ.copy()
        # The code that has just answered a ShapeQuery, which the point's job goes on with.
        self._python: PythonSteps | None = None

    def answer(self, order: Open | Rest | ShapeQuery | Job) -> object:
        if not (self._python and isinstance(order, Job) and order.plan.python_functions == self._python.functions):
            self._start_afresh()
        match order:
            case Open():
                os.chdir(order.folder)
                self._backend.look_at_memory()
                return self._backend.device
            case Rest():
                self._rest()
                return order
            case ShapeQuery():
                return self._shapes(order)
            case Job():
                return self._measured(order)

    def _start_afresh(self) -> None:
        """Libraries take settings from the environment, and the next point must not inherit them."""
        if self._python:
            self._python.close()
            self._python = None
        if os.environ != self._environment:
            os.environ.clear()
            os.environ.update(self._environment)

    def _rest(self) -> None:
        self._workspace.retain([])
        forget_dataset()
        forget_code()
        release_libraries()
        self._backend.memory.release_unused()
        release_heap()

    def _shapes(self, query: ShapeQuery) -> Outcome:
        timeouts, reads = WorkerTimeouts(self._deadline, query.settings.timeout), Reads()
        noted: list[RowWarning] = []

        def work() -> Outcome:
            # The candidates of one sweep share their inputs and their reference's answer. Other inputs need the room.
            if query.function and not is_kept(query.inputs):
                self._workspace.retain([])
            dataset = dataset_of(query.inputs, timeouts.watch_inputs, self._backend)
            noted.extend(dataset.warnings)
            if not query.function:
                return Outcome(Status.OK, shapes=dataset.shapes)
            self._python = PythonSteps([query.function], dataset.shapes, query.arrays, self._backend, reads)
            try:
                with timeouts.watch_warming(1):
                    return Outcome(Status.OK, shapes=self._python.learn_outputs(dataset, query))
            except Invalid as failure:
                if dataset.shapes.shrunk and isinstance(failure.findings[0], Refusal):
                    raise Skipped(_ONLY_FULL_SIZE, *failure.findings) from None
                with timeouts.watch_function(query.reference):
                    raise Invalid(*failure.findings, *refusal_of_the_reference(query, dataset)) from None

        outcome = _outcome(work, self._sweep)
        libraries = versions() if query.function else ()
        return replace(
            outcome,
            warnings=tuple(noted),
            files=reads.digests,
            libraries=libraries,
            is_watched=outcome.status is Status.WRONG and isinstance(outcome.findings[0], Reported),
            needs_new_worker=self._backend.needs_new_process or (has_loaded_operators() and not outcome.shapes),
        )

    def _measured(self, job: Job) -> Outcome:
        plan, settings, code = job.plan, job.plan.settings, code_of(job.plan)
        timeout = settings.timeout * (WATCHED_SLOWDOWN if settings.sanitize or job.mode is Mode.UNDER_TOOL else 1)
        timeouts = WorkerTimeouts(self._deadline, job.pass_limit or timeout)
        code.watch = WorkerTimeouts(self._deadline, settings.timeout).watch_function
        if job.mode is Mode.UNDER_TOOL and settings.sanitize:
            # Or all of PyTorch's tensors would be one allocation to the sanitizer.
            os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"
        if job.gpu:
            cast("EmulatorBackend", self._backend).stand_for(job.gpu)
        step_reads = self._python.code.reads if self._python else Reads()
        session = Session(self._backend, self._workspace, timeouts, code, None, step_reads, self._python)

        def work() -> Outcome:
            session.dataset = dataset_for(plan, timeouts.watch_inputs, self._backend)
            return run_point(job, session)

        with (
            job.transcript.recording() if job.transcript else nullcontext(),
            # A reference overflows on many made-up inputs, which are then passed over.
            warnings.catch_warnings(action="ignore") if job.excuses else nullcontext(),
        ):
            outcome = _outcome(work, self._sweep)
        self._python = session.python
        self._start_afresh()
        return replace(
            outcome,
            warnings=(*outcome.warnings, *(session.dataset.warnings if session.dataset else ())),
            files=(session.dataset.reads.digests if session.dataset else {}) | code.reads.digests | step_reads.digests,
            libraries=versions() if plan.python_functions else (),
            needs_new_worker=self._backend.needs_new_process or _may_have_damaged(plan, outcome),
        )


def _may_have_damaged(plan: Plan, outcome: Outcome) -> bool:
    """A reference's fault breaks the GPU's context. On the CPU, a stray write may have gone on into the heap."""
    if has_loaded_operators() or (outcome.status is Status.ERROR and plan.reference_on_gpu):
        return True
    return bool(plan.python_functions) and any(isinstance(finding, WroteOutside) for finding in outcome.findings)


def _outcome(work: Callable[[], Outcome], sweep: Connection) -> Outcome:
    try:
        return work()
    except PointFailure as failure:
        if failure.status is Status.CRASHED:
            _exit_with(sweep, Outcome.of(failure))
        return Outcome.of(failure)
    except MemoryError as error:
        return Outcome.of(Skipped(f"out of host memory: {error}"))
    except ConfigError as error:
        _exit_with(sweep, error)
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(frame.filename).name}:{frame.lineno}"
        _exit_with(sweep, Outcome.of(Crashed(f"the runner itself failed at {where}: {error!r}")))


def _exit_with(sweep: Connection, message: object) -> NoReturn:
    """Leaves without cleaning up, which a broken context would answer with a page of errors."""
    flush_all()
    sweep.send(message)
    os._exit(0)


def serve(sweep: Connection, receive: Callable[[], Any], deadline: Deadline, early: EarlyContext) -> NoReturn:
    """Answers each message, until a None."""
    import_likely_backend()
    # The first point need not wait for these imports, the first of which is of importlib.metadata.
    importlib.invalidate_caches()
    importlib.import_module("numpy.random")
    gc.freeze()
    gc.enable()
    try:
        backend = open_backend((order := receive()).backend, order.index)
    except ConfigError as error:
        _exit_with(sweep, error)
    early.let_go()
    skip_exit_handlers()
    sweep.send(backend.device)
    adapt_libraries(has_gpu=backend.device.is_gpu)
    worker, frozen_modules = _Worker(backend, sweep, deadline), len(sys.modules)
    while order := receive():
        answer = worker.answer(order)
        flush_all()
        sweep.send(answer)
        if len(sys.modules) > frozen_modules + _MODULES_OF_A_LIBRARY:
            # Each load of python steps ends with a collection, which need not look at a library's many objects.
            gc.collect()
            gc.freeze()
            frozen_modules = len(sys.modules)
    os._exit(0)
