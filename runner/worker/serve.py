"""What the worker does: runs each job that it is sent, and answers with its outcome."""

import gc
import importlib
import os
import traceback
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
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
from runner.measure.data.user_code import code_of, forget_code
from runner.measure.data.workspace import Workspace
from runner.measure.messages import Job, Outcome, Survey
from runner.measure.point import run_point
from runner.measure.printing import flush_all, skip_exit_handlers
from runner.spec.errors import ConfigError, Crashed, PointFailure, Skipped, Status
from runner.worker.deadline import Deadline
from runner.worker.orders import Open, Rest

# Under a sanitizer or a profiler.
WATCHED_SLOWDOWN = 20


def _surveyed(survey: Survey, deadline: Deadline) -> Outcome:
    dataset = dataset_of(survey.supplier, partial(deadline.within, survey.timeout))
    return Outcome(Status.OK, supply=dataset.supply)


def _measured(job: Job, backend: Backend, workspace: Workspace, sweep: Connection, deadline: Deadline) -> Outcome:
    settings, code = job.plan.settings, code_of(job.plan)
    timeout = settings.timeout * (WATCHED_SLOWDOWN if settings.sanitize or job.for_a_tool else 1)
    limit = (job.trial and job.trial.pass_limit) or timeout

    def watch(passes: int) -> AbstractContextManager[None]:
        return deadline.within(limit * passes)

    with (
        job.transcript.recording() if job.transcript else nullcontext(),
        # A reference overflows on many made-up inputs, which are then passed over.
        warnings.catch_warnings(action="ignore") if job.is_made_up else nullcontext(),
    ):
        outcome = _outcome(partial(run_point, job, code, backend, workspace, watch), sweep)
    return replace(outcome, files=outcome.files | code.reads.digests, spoiled_worker=backend.is_spoiled)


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


def _rest(backend: Backend, workspace: Workspace) -> None:
    workspace.retain([])
    forget_dataset()
    forget_code()
    gc.collect()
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
    workspace = Workspace()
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
    os._exit(0)
