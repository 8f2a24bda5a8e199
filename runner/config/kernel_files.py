"""Finds the files and the functions that a kernel's fields name."""

import ast
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from runner.config.folders import is_yaml
from runner.files.text import decoded
from runner.spec.errors import ConfigError
from runner.spec.kernel import Kernel
from runner.spec.language.fields import is_placeholder
from runner.spec.plan import Function
from runner.toolchain.cache import cached
from runner.toolchain.pytorch import functions_of_tensors
from runner.toolchain.sources import with_headers

_CODE = "code.cu"


@dataclass(frozen=True)
class Given:
    """A function that was given as an object."""

    function: Function
    signature: inspect.Signature


@dataclass(frozen=True)
class KernelFiles:
    """A path is in the first of the `folders` that has it. `given` are by their placeholders.

    `kernel_named` loads another kernel, by its name or its file.
    """

    folders: Sequence[Path]
    given: Mapping[str, Given] = field(default_factory=dict)
    kernel_named: Callable[[str], Kernel] | None = None

    def path(self, where: str, written: str, is_folder: bool = False) -> Path:
        candidates = [folder / Path(written.replace("\\", "/")).expanduser() for folder in self.folders]
        for path in candidates:
            if path.is_dir() if is_folder else path.is_file():
                return path.resolve()
        tried = ", ".join(dict.fromkeys(map(str, candidates)))
        raise ConfigError(f"{where}: there is no {'folder' if is_folder else 'file'} '{written}' (tried {tried})")

    def function(self, where: str, written: str) -> Function:
        if written in self.given:
            return self.given[written].function
        if is_placeholder(written):
            raise ConfigError(f"{where}: {written} was an object in a Python program; write file.py:function")
        path, _, name = written.rpartition(":")
        return Function(self.path(where, path), name)

    def parameters(self, function: Function) -> Collection[str]:
        if function.pickled:
            return next(given.signature.parameters for given in self.given.values() if given.function is function)
        try:
            statements = ast.walk(ast.parse(decoded(function.path.read_bytes())))
        except (OSError, SyntaxError, ValueError):
            # The worker says what is wrong with it.
            return ()
        found = (node.args for node in statements if isinstance(node, ast.FunctionDef) and node.name == function.name)
        return [argument.arg for arguments in found for argument in (*arguments.args, *arguments.kwonlyargs)]

    def kernel(self, where: str, written: str) -> Kernel:
        assert self.kernel_named
        name = str(self.path(where, written)) if is_yaml(written) else written
        try:
            return self.kernel_named(name)
        except ConfigError as error:
            raise ConfigError(f"{where}: {error}") from None

    def holding(self, code: str) -> Path:
        def write_into(folder: Path) -> list[Path]:
            (folder / _CODE).write_bytes(code.encode(errors="replace"))
            return []

        return cached([_CODE, code], write_into)[0] / _CODE

    def functions_of_tensors(self, source: Path, include: Sequence[Path]) -> Collection[str]:
        return functions_of_tensors(with_headers([source], include).values())
