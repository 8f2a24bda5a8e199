"""KernelBench's format: a file with `Model`, `get_inputs` and `get_init_inputs`, and candidates with `ModelNew`."""

import ast
import io
import re
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from simpleeval import InvalidExpression, SimpleEval

from runner.files.text import decoded
from runner.spec.errors import ConfigError, Invalid
from runner.spec.language.names import ANY_DIMS, BUILT_IN_NAMES
from runner.usercode.pickling import remember_source
from runner.usercode.tasks.task import Params, Task

_DEFINED = ("Model", "get_inputs", "get_init_inputs")
# As the harness names a sample.
_SAMPLE = re.compile(r"level_(\d+)_problem_(\d+)_sample_\d+_kernel")
_HARNESS_SEED = 42
_TAKEN_NAMES = {*BUILT_IN_NAMES, *ANY_DIMS, "shape", "ndim", "seed", "rng"}
# A tuple with so large a number in it is a shape, and each of its numbers is a param.
_LEAST_IN_A_SHAPE = 64


def _assigned(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(target, ast.Name):
        yield target.id, value
    elif isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        for pair in zip(target.elts, value.elts, strict=False):
            yield from _assigned(*pair)


def _number(node: ast.expr) -> int | None:
    """None unless it is a whole number that follows from no name."""
    with suppress(InvalidExpression, ArithmeticError, TypeError):
        return value if type(value := SimpleEval(names={}).eval("", ast.Expr(node))) is int else None
    return None


def _globals(tree: ast.Module) -> dict[str, tuple[ast.stmt, int | tuple[int, ...]]]:
    """Each whole number or shape, with the last statement that assigns it."""
    found: dict[str, tuple[ast.stmt, int | tuple[int, ...]]] = {}
    for statement in tree.body:
        if not (isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value):
            continue
        for target in statement.targets if isinstance(statement, ast.Assign) else [statement.target]:
            for name, node in _assigned(target, statement.value):
                found.pop(name, None)
                parts = [_number(part) or 0 for part in node.elts] if isinstance(node, ast.Tuple) else [0]
                if (number := _number(node)) is not None and name not in _TAKEN_NAMES and name.isascii():
                    found[name] = statement, number
                elif all(parts) and max(parts, default=0) >= _LEAST_IN_A_SHAPE:
                    found[name] = statement, tuple(parts)
    return found


def is_a_task(path: Path) -> bool:
    text = decoded(path.read_bytes())
    return "get_inputs" in text and bool(re.search(r"class Model\b", text)) and "ModelNew" not in text


class KernelBenchTask(Task):
    lacks_negative_values = True

    def __init__(self, path: Path, shown: str) -> None:
        self.path, self.name = path, path.stem
        try:
            tree = ast.parse(decoded(path.read_bytes()))
        except (SyntaxError, ValueError) as error:
            raise ConfigError(f"{shown}:{getattr(error, 'lineno', 1)}: {getattr(error, 'msg', error)}") from None
        defined = {getattr(node, field, None) for node in ast.walk(tree) for field in ("name", "asname", "id")}
        if lacking := [name for name in _DEFINED if name not in defined]:
            raise ConfigError(f"{shown} lacks {' and '.join(lacking)}, which a KernelBench task defines")
        self._own = {name: value for name, (_, value) in _globals(tree).items()}
        self.params = {}
        for name, value in self._own.items():
            self.params |= (
                {name: value} if isinstance(value, int) else {f"{name}_{at}": v for at, v in enumerate(value)}
            )

    def candidates_among(self, files: Collection[Path]) -> list[Path]:
        def is_its_sample(file: Path) -> bool:
            sample, level = _SAMPLE.fullmatch(file.stem), re.fullmatch(r"level(\d+)", self.path.parent.name)
            return bool(sample and sample[2] == self.name.partition("_")[0] and (not level or level[1] == sample[1]))

        return [file for file in files if self.name in (file.stem, file.parent.name) or is_its_sample(file)]

    def _run(self, path: Path, params: Params, names: dict[str, Any]) -> dict[str, Any]:
        """A candidate that repeats the task's globals has them replaced too."""
        text = decoded(path.read_bytes())
        remember_source(str(path), io.StringIO(text, newline=None).readlines())
        tree = ast.parse(text, str(path))
        for name, (statement, own) in _globals(tree).items():
            if self._own.get(name) == own:
                value = (
                    params[name] if isinstance(own, int) else tuple(params[f"{name}_{at}"] for at in range(len(own)))
                )
                replacement = ast.Assign([ast.Name(name, ast.Store())], ast.Constant(value))  # type: ignore[arg-type]
                tree.body.insert(tree.body.index(statement) + 1, ast.copy_location(replacement, statement))
        # Dataclasses look a module up by its name. The next task or candidate replaces it.
        module = sys.modules["runner_task"] = ModuleType("runner_task")
        vars(module).update(names, __name__=module.__name__, __file__=str(path))
        exec(compile(ast.fix_missing_locations(tree), str(path), "exec", dont_inherit=True), vars(module))
        return vars(module)

    def inputs(self, params: Params, device: str) -> list[Any]:
        import torch

        get_inputs = self._run(self.path, params, {})["get_inputs"]
        with torch.device(device):
            return list(get_inputs())

    def function(self, candidate: Path | None, params: Params, seed: int) -> Callable[..., Any]:
        """As in the harness, a candidate sees the task's names, and both models are made from one seed."""
        import torch

        names = self._run(self.path, params, {})
        model = self._run(candidate, params, names).get("ModelNew") if candidate else names["Model"]
        if not model:
            raise Invalid(f"{candidate and candidate.name} defines no ModelNew")
        torch.manual_seed(_HARNESS_SEED + seed)
        arguments = names["get_init_inputs"]()
        torch.manual_seed(_HARNESS_SEED + seed)
        with torch.no_grad():
            made: Callable[..., Any] = model(*arguments)
        return made

    def sizes(self, params: Params) -> dict[str, bool]:
        """A model is made for the numbers that its constructor is given."""

        def arguments(own: Params) -> str:
            return repr(self._run(self.path, own, {})["get_init_inputs"]())

        return {name: arguments({**params, name: value + 1}) != arguments(params) for name, value in params.items()}
