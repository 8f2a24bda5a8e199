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
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

from runner.backends.cuda.driver import EarlyContext
from runner.backends.host import release_heap
from runner.backends.protocol import Backend
from runner.backends.selection import import_likely_backend, open_backend
from runner.measure.data.datasets import dataset_of, forget_dataset
from runner.measure.data.reads import Reads
from runner.measure.data.user_code import code_of, forget_code
from runner.measure.data.workspace import Workspace
from runner.measure.libraries.adapting import adapt_libraries
from runner.measure.libraries.arrays import release_libraries, versions
from runner.measure.loading import Rig
from runner.measure.messages import Job, Outcome, Survey
from runner.measure.point import run_point
from runner.measure.printing import flush_all, skip_exit_handlers
from runner.measure.verify.findings import WroteOutside
from runner.spec.errors import ConfigError, Crashed, PointFailure, Skipped, Status
from runner.spec.plan import Plan
from runner.worker.deadline import Deadline
from runner.worker.orders import Open, Rest
from runner.worker.timeouts import WorkerTimeouts

# Under a sanitizer or a profiler.
WATCHED_SLOWDOWN = 20
_MODULES_OF_A_LIBRARY = 50


def _surveyed(survey: Survey, deadline: Deadline) -> Outcome:
    dataset = dataset_of(survey.supplier, WorkerTimeouts(deadline, survey.timeout).watch_inputs)
    return Outcome(Status.OK, supply=dataset.supply)


def _measured(job: Job, backend: Backend, workspace: Workspace, sweep: Connection, deadline: Deadline) -> Outcome:
    plan, settings, code = job.plan, job.plan.settings, code_of(job.plan)
    timeout = settings.timeout * (WATCHED_SLOWDOWN if settings.sanitize or job.for_a_tool else 1)
    rig = Rig(backend, workspace, WorkerTimeouts(deadline, (job.trial and job.trial.pass_limit) or timeout), Reads())
    code.watch = WorkerTimeouts(deadline, settings.timeout).watch_function
    if job.for_a_tool and settings.sanitize:
        # Or all of PyTorch's tensors would be one allocation to the sanitizer.
        os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"
    with (
        job.transcript.recording() if job.transcript else nullcontext(),
        # A reference overflows on many made-up inputs, which are then passed over.
        warnings.catch_warnings(action="ignore") if job.is_made_up else nullcontext(),
    ):
        outcome = _outcome(partial(run_point, job, code, rig), sweep)
    return replace(
        outcome,
        files=outcome.files | code.reads.digests | rig.step_reads.digests,
        libraries=versions() if plan.python_functions else (),
        spoiled_worker=backend.is_spoiled or _may_have_damaged(plan, outcome),
    )


def _may_have_damaged(plan: Plan, outcome: Outcome) -> bool:
    """A reference's fault breaks the GPU's context. On the CPU, a stray write may have gone on into the heap."""
    if outcome.status is Status.ERROR and plan.reference_on_gpu:
        return True
    return bool(plan.python_functions) and any(isinstance(each, WroteOutside) for each in outcome.findings)


def _outcome(work: Callable[[], Outcome], sweep: Connection) -> Outcome:
    try:
        return work()
    except PointFailure as failure:
        if failure.status is Status.CRASHED:
            _last_words(sweep, Outcome.of(failure))
        return Outcome.of(failure)
    except MemoryError as error:
        return Outcome.of(Skipped(f"out of host memory: {error}"))
    except ConfigError as error:
        _last_words(sweep, error)
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(frame.filename).name}:{frame.lineno}"
        _last_words(sweep, Outcome.of(Crashed(f"the runner itself failed at {where}: {error!r}")))


def _restore(environment: dict[str, str]) -> None:
    """Libraries take settings from there, and the next point must not inherit them."""
    if os.environ != environment:
        os.environ.clear()
        os.environ.update(environment)


def _rest(backend: Backend, workspace: Workspace) -> None:
    workspace.retain([])
    forget_dataset()
    forget_code()
    release_libraries()
    backend.memory.release_unused()
    release_heap()


def _last_words(sweep: Connection, message: object) -> NoReturn:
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
        _last_words(sweep, error)
    early.let_go()
    skip_exit_handlers()
    sweep.send(backend.device)
    adapt_libraries(has_gpu=backend.device.is_gpu)
    workspace, environment, frozen_modules = Workspace(), os.environ.copy(), len(sys.modules)
    while order := receive():
        answer: object = order
        if isinstance(order, Open):
            os.chdir(order.folder)
            backend.look_at_memory()
            answer = backend.device
        elif isinstance(order, Rest):
            _rest(backend, workspace)
        elif isinstance(order, Survey):
            answer = _outcome(partial(_surveyed, order, deadline), sweep)
        else:
            answer = _measured(order, backend, workspace, sweep, deadline)
        flush_all()
        sweep.send(answer)
        _restore(environment)
        if len(sys.modules) > frozen_modules + _MODULES_OF_A_LIBRARY:
            # Each load of python steps ends with a collection, which need not look at a library's many objects.
            gc.collect()
            gc.freeze()
            frozen_modules = len(sys.modules)
    os._exit(0)
