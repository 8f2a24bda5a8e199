"""Runs a sweep as a Slurm job array. Each task stores its own rows; this process only reads them back."""

import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError, UncompletedJobError

from runner.files.text import in_the_c_locale
from runner.results import store
from runner.results.row import PARAM_PREFIX
from runner.results.store import NewRows
from runner.spec.errors import FAILED, ConfigError
from runner.spec.points import Request, resolve_points
from runner.spec.settings import Settings
from runner.sweep.events import Event, Lost, Notice, Started, Stored
from runner.sweep.preparation import sharing_order
from runner.sweep.recorder import check_writable

LOG_FOLDER = "_slurm"
_LOOK_EVERY_S = 1.0
_ASK_SLURM_EVERY_S = 10.0
# A shared file system may show a task's last files some time after the task has left the queue.
_LATE_FILES_S = 15.0
_ANY_EXECUTOR = ("timeout_min", "cpus_per_task", "gpus_per_node", "mem_gb", "name", "stderr_to_stdout")
_GPU_REQUESTS = ("gpus_per_node", "gpus_per_task", "gres")

Execute = Callable[[Request, str], Iterator[Event]]


@dataclass
class _TaskReport:
    """What the store cannot tell."""

    events: list[Event] = field(default_factory=list)
    error: str | None = None


def _task(execute: Execute, request: Request, sweep_id: str) -> _TaskReport:
    report = _TaskReport()
    try:
        for event in execute(request, sweep_id):
            if isinstance(event, Notice) or (isinstance(event, Stored) and event.resumed):
                report.events.append(event)
    except ConfigError as error:
        report.error = str(error)
    return report


def execute_as_array(request: Request, sweep_id: str, execute: Execute) -> Iterator[Event]:
    assert request.slurm is not None
    first, folder = request.points[0], Path(request.points[0].output)
    check_writable(folder)
    if not shutil.which("sbatch"):
        raise ConfigError("hydra/launcher=submitit_slurm needs sbatch on PATH: run it on the cluster's login node")
    points: list[Settings] = []
    for emulated in (False, True):
        asked = (point for point in request.points if (point.backend == "emulator") == emulated)
        resolved, notices = resolve_points(request, asked, emulated)
        points += sharing_order(resolved, request.kernels)
        yield from map(Notice, notices)
    params = {param for point in points for param in point.params}
    store.Writer(folder, sweep_id).announce([{PARAM_PREFIX + name: value} for name, value in params])

    per_task = first.points_per_task
    starts = range(0, len(points), per_task)
    shares = [replace(request, points=tuple(points[at : at + per_task]), is_task=True) for at in starts]
    needs_gpu = any(point.backend != "emulator" for point in points)
    new_rows = NewRows(folder, sweep_id)
    jobs = _submit(partial(_task, execute, sweep_id=sweep_id), shares, folder, request.slurm, needs_gpu)
    array = _Array(jobs, new_rows)
    try:
        yield Started(f"Slurm job {array.id} ({len(jobs):,} task{'s' * (len(jobs) > 1)})", len(points))
        yield from array.follow(first.fail_fast)
    finally:
        array.cancel()


def _submit(
    task: Callable[[Request], _TaskReport],
    shares: Sequence[Request],
    folder: Path,
    launcher: Mapping[str, Any],
    needs_gpu: bool,
) -> "list[submitit.Job[_TaskReport]]":
    options = {name: value for name, value in launcher.items() if value is not None}
    if (options.pop("nodes"), options.pop("tasks_per_node"), options.pop("max_num_timeout")) != (1, 1, 0):
        raise ConfigError(
            "hydra.launcher's nodes, tasks_per_node and max_num_timeout must keep their defaults: "
            "device=all uses a node's GPUs, and resume=true finishes what ran out of time"
        )
    asked = [*options, *(name.replace("-", "_") for name in options["additional_parameters"])]
    if needs_gpu and not {"gpus", *_GPU_REQUESTS} & set(asked):
        options["gpus_per_node"] = 1
    logs = options.pop("submitit_folder", folder / LOG_FOLDER / "%A")
    try:
        executor = submitit.AutoExecutor(logs, cluster="slurm")
        executor.update_parameters(
            **{name if name in _ANY_EXECUTOR else f"slurm_{name}": value for name, value in options.items()}
        )
        return executor.map_array(task, shares)
    except (FailedJobError, OSError, RuntimeError) as error:
        raise ConfigError(f"Slurm did not take the job: {str(error).strip()}") from None


class _Array:
    def __init__(self, jobs: "list[submitit.Job[_TaskReport]]", new_rows: NewRows) -> None:
        self.id = jobs[0].job_id.partition("_")[0]
        self._unfinished, self._task_count = list(jobs), len(jobs)
        self._new_rows = new_rows
        self._errors: list[str] = []
        self._told: set[Notice] = set()

    def follow(self, fail_fast: bool) -> Iterator[Event]:
        asked_at, give_up_at = time.monotonic(), None
        while self._unfinished and (give_up_at is None or time.monotonic() < give_up_at):
            time.sleep(_LOOK_EVERY_S)
            yield from self._reports()
            stored = list(map(Stored, self._new_rows.take()))
            yield from stored
            if fail_fast and any(entry.row["status"] in FAILED for entry in stored):
                return
            if give_up_at is None and time.monotonic() - asked_at > _ASK_SLURM_EVERY_S:
                asked_at = time.monotonic()
                give_up_at = None if self._is_queued() else asked_at + _LATE_FILES_S
        if len(self._errors) == self._task_count and not self._new_rows.taken:
            raise ConfigError(self._errors[0])
        yield from map(Lost, self._errors)
        for job in self._unfinished:
            yield Lost(f"task {job.job_id} was cancelled or killed; its log is {job.paths.stderr}")

    def _reports(self) -> Iterator[Event]:
        for job in [job for job in self._unfinished if job.paths.result_pickle.exists()]:
            self._unfinished.remove(job)
            try:
                report = job.result()
            except (FailedJobError, UncompletedJobError):
                report = _TaskReport(error=f"it ran out of time or was stopped; its log is {job.paths.stderr}")
            if report.error:
                self._errors.append(f"task {job.job_id}: {report.error}")
            for event in report.events:
                if not isinstance(event, Notice):
                    yield event
                elif event not in self._told:
                    self._told.add(event)
                    yield event

    def _is_queued(self) -> bool:
        """Asks squeue, as submitit's own answer needs an accounting database."""
        listed = _ask_slurm("squeue", "-h", "-o", "%i", "-j", self.id)
        return "Invalid job id" not in listed.stderr if listed.returncode else bool(listed.stdout.strip())

    def cancel(self) -> None:
        if self._unfinished:
            _ask_slurm("scancel", self.id)


def _ask_slurm(program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    """Without the user's defaults for that program: a filter such as SQUEUE_STATES would hide our job from it."""
    plain = {name: value for name, value in in_the_c_locale().items() if not name.startswith(f"{program.upper()}_")}
    return subprocess.run([program, *arguments], capture_output=True, text=True, check=False, env=plain)
