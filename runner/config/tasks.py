"""The key `task`: finds tasks and their candidates, pairs them, and describes each pair as a kernel."""

import inspect
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from runner.config.kernel_files import Given, KernelFiles
from runner.files.paths import seen_from_here, typed_path
from runner.files.text import decoded
from runner.spec.errors import ConfigError, abbreviated
from runner.spec.kernel import Kernel, OfATask
from runner.spec.plan import Function
from runner.spec.settings import PARAM_PREFIX, Settings
from runner.usercode.pickling import pickled
from runner.usercode.tasks.definitions import read_json
from runner.usercode.tasks.kernelbench import KernelBenchTask, is_a_task
from runner.usercode.tasks.task import Task, TaskFunction, TaskInputs
from runner.usercode.tasks.workloads import NoWorkloads, WorkloadsTask

REFERENCE = "reference"
_SUFFIXES = (".py", ".json")


def _files(key: str, written: str) -> list[Path]:
    """A folder's are in the order of the numbers that their names start with."""
    path = typed_path(written).absolute()
    if path.is_dir():
        found = (file for file in path.rglob("*") if file.suffix in _SUFFIXES and file.is_file())
        shown = (file for file in found if not any(part[0] == "." for part in file.relative_to(path).parts))
        return sorted(shown, key=lambda file: (file.parent, len(file.name.partition("_")[0]), file.name))
    if not path.is_file():
        raise ConfigError(f"{key}={abbreviated(written, 200)}: there is no such file or folder")
    if path.suffix not in _SUFFIXES:
        raise ConfigError(
            f"{key}={abbreviated(written, 200)}: with a task, that is a .py file, a .json file or a folder"
        )
    return [path]


def _has_field(file: Path, *fields: str) -> bool:
    return file.suffix == ".json" and isinstance(held := read_json(file), dict) and bool(held.keys() & set(fields))


class Tasks:
    """`given` are the keys that the command sets. `kernels` gathers those of the points, by their variants."""

    def __init__(self, given: Collection[str]) -> None:
        self._held = frozenset(key.removeprefix(PARAM_PREFIX) for key in given if key.startswith(PARAM_PREFIX))
        self.kernels: dict[str, Kernel] = {}
        self.notices: list[str] = []
        self._tasks, self._candidates = cache(self._tasks_in), cache(self._candidates_in)
        self._shared = cache(
            lambda task: (
                _given(TaskInputs(task), task.path, "inputs"),
                _given(TaskFunction(task, None), task.path, REFERENCE),
            )
        )

    def points(self, asked: list[Settings], has_candidates: bool) -> Iterator[Settings]:
        """Each task's own reference comes first."""
        tasks = list(dict.fromkeys(task for point in asked for task in self._tasks(str(point.task))))
        chosen = [point.kernel for point in asked if has_candidates and point.kernel != REFERENCE]
        files = list(dict.fromkeys(file for written in chosen for file in self._candidates(written)))
        paired = {task: task.candidates_among(files) for task in tasks}
        if len(tasks) == 1:
            # What is named outright is for the one task, and so is a folder in which no file says what it is for.
            named = {
                file for written in chosen if not typed_path(written).is_dir() for file in self._candidates(written)
            }
            paired = {
                task: [file for file in files if not own or file in (*own, *named)] for task, own in paired.items()
            }
        if left := [file for file in files if not any(file in own for own in paired.values())]:
            if len(left) == len(files):
                raise ConfigError(f"kernel={chosen[0]}: no candidate is named after any of the tasks")
            self.notices.append(
                f"{len(left):,} of the candidates are for none of the tasks, such as {seen_from_here(left[0])}"
            )
        for point in asked:
            if point.overrides:
                raise ConfigError(f"{point.overrides[0]}: a task has no fields to override")
            offered = self._candidates(point.kernel) if point.kernel in chosen else []
            for task in self._tasks(str(point.task)):
                for params in task.points({name: value for name, value in point.params if type(value) is int}):
                    for file in (None, *(file for file in paired[task] if file in offered)):
                        yield self._point(point, task, file, {**dict(point.params), **params})

    def _point(self, asked: Settings, task: Task, candidate: Path | None, params: Mapping[str, Any]) -> Settings:
        if wrong := [name for name in task.params if type(params.get(name, 0)) is not int]:
            raise ConfigError(f"params.{wrong[0]}={params[wrong[0]]}: {task.name} takes a whole number there")
        kernel = seen_from_here(candidate) if candidate else REFERENCE
        point = replace(asked, task=seen_from_here(task.path), kernel=kernel, params=tuple(sorted(params.items())))
        if point.variant not in self.kernels:
            self.kernels[point.variant] = self._kernel(task, candidate)
        return point

    def _tasks_in(self, written: str) -> list[Task]:
        files, tasks = _files("task", written), list[Task]()
        is_folder = typed_path(written).is_dir()
        for file in files:
            if not is_folder or _has_field(file, "axes", REFERENCE) or (file.suffix == ".py" and is_a_task(file)):
                try:
                    tasks.append(
                        (KernelBenchTask if file.suffix == ".py" else WorkloadsTask)(file, seen_from_here(file))
                    )
                except NoWorkloads as lack:
                    if not is_folder:
                        raise
                    self.notices.append(f"{lack}, so it is left out")
        if not tasks:
            raise ConfigError(f"task={written}: the folder has no KernelBench task, and no definition with workloads")
        return tasks

    def _candidates_in(self, written: str) -> list[Path]:
        files = _files("kernel", written)
        if typed_path(written).is_dir():
            solutions = [file for file in files if _has_field(file, "sources", "spec")]
            files = solutions or [file for file in files if file.suffix == ".py" and _may_be_a_candidate(file)]
        if not files:
            raise ConfigError(f"kernel={written}: the folder has no solution, and no file with ModelNew or run")
        return files

    def _kernel(self, task: Task, candidate: Path | None) -> Kernel:
        name, file = task.name_of(candidate) if candidate else REFERENCE, candidate or task.path
        inputs, reference = self._shared(task)
        given = {"inputs": inputs, REFERENCE: reference, "step": _given(TaskFunction(task, candidate), file, name)}
        fields = {
            "family": task.name,
            "baseline": not candidate,
            "dims": "any",
            "params": dict(task.params),
            "inputs": "<function inputs>",
            "steps": [{"python": "<function step>"}],
            "reference": f"<function {REFERENCE}>",
            "reference_on": "gpu",
        }
        files = KernelFiles([], {f"<function {role}>": own for role, own in given.items()})
        of_a_task = OfATask(self._held, task.lacks_negative_values, is_a_candidate=bool(candidate))
        try:
            return Kernel(name, fields, task.path.parent, files, seen_from_here(file), file, True, of_a_task)
        except ConfigError as error:
            raise ConfigError(f"{seen_from_here(task.path)}: {error}") from None


def _may_be_a_candidate(file: Path) -> bool:
    """And no helper of one."""
    has_an_entry = re.search(r"ModelNew|def run\b", decoded(file.read_bytes()))
    return bool(has_an_entry or (re.match(r"level_\d|\d+_", file.name) and not is_a_task(file)))


def _given(function: object, file: Path, name: str) -> Given:
    return Given(Function(file.parent, name, pickled(function, name)), inspect.Signature())
