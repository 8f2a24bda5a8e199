"""What the runner needs of a task, whatever its format."""

import inspect
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.files.digests import digest
from runner.spec.plan import Tolerance
from runner.usercode.calls import Maker

Params = Mapping[str, int]


class Task(ABC):
    """`params` are its whole numbers, with their defaults."""

    path: Path
    name: str
    params: Params
    # Whether its inputs mostly lie in [0, 1).
    lacks_negative_values = False

    def points(self, chosen: Params) -> list[Params]:
        """The params of each of its rows, given those that were asked for."""
        return [chosen]

    @abstractmethod
    def candidates_among(self, files: Collection[Path]) -> list[Path]:
        """Those that say that they are for this task, as its format has them say it."""

    def name_of(self, candidate: Path) -> str:
        return candidate.stem

    @abstractmethod
    def inputs(self, params: Params, device: str) -> list[Any]: ...

    @abstractmethod
    def function(self, candidate: Path | None, params: Params, seed: int) -> Callable[..., Any]:
        """The reference, for None."""

    def sizes(self, params: Params) -> dict[str, bool]:
        """The params that may be shrunk, and for each, whether code is likely to be written for its one value."""
        return {}

    def tolerance(self, params: Params) -> Tolerance | None:
        return None


@dataclass(frozen=True)
class TaskInputs:
    """A task's `inputs`."""

    task: Task

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.Signature([inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in self.task.params])

    def __call__(self, **params: int) -> list[Any]:
        return self.task.inputs(params, "cuda")


@dataclass(frozen=True)
class TaskFunction(Maker):
    task: Task
    candidate: Path | None

    def made(self, params: Mapping[str, Any], seed: int) -> Callable[..., Any]:
        if self.candidate:
            # PyTorch builds an extension in a folder of its name, and many candidates choose the same one.
            root = os.environ.get("TORCH_EXTENSIONS_DIR") or Path("~/.cache/torch_extensions").expanduser()
            if Path(root).name != (own := digest([str(self.candidate)])):
                os.environ["TORCH_EXTENSIONS_DIR"] = str(Path(root, own))
        return self.task.function(self.candidate, params, seed)
