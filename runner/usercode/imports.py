"""Keeps one kernel's Python modules apart from another's: each may have a `utils` of its own."""

import inspect
import io
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from runner.files.text import decoded
from runner.usercode.pickling import remember_source
from runner.usercode.reads import is_installed


class FromSource(SourceFileLoader):
    """Without the bytecode cache, which misses an edit made within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        text = decoded(Path(self.path).read_bytes())
        remember_source(self.path, io.StringIO(text, newline=None).readlines())
        return compile(text, self.path, "exec", dont_inherit=True)


def _is_users(spec: ModuleSpec | None) -> bool:
    if spec is None:
        return False
    places = [spec.origin] if spec.has_location and spec.origin else list(spec.submodule_search_locations or ())
    return bool(places) and not any(map(is_installed, places))


class Imports:
    """Installed packages are shared, and come first. Next comes `folder`, and only then the rest of the path."""

    def __init__(self, folder: Path, other_folders: Sequence[Path]) -> None:
        self._folder = str(folder)
        self._modules: dict[str, ModuleType] = {}
        self._shared_path = frozenset(map(os.path.abspath, sys.path))
        self._path = [*sys.path, self._folder, *map(str, other_folders)]

    @contextmanager
    def active(self) -> Iterator[None]:
        shared_path, shared = sys.path[:], list(sys.modules)
        sys.modules.update(self._modules)
        sys.path[:] = self._path
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            own = [name for name in _imported_since(shared) if _is_users(_spec_of(name))]
            self._modules = {name: sys.modules.pop(name) for name in own}
            self._path = sys.path[:]
            sys.path[:] = shared_path + [path for path in self._path if path not in shared_path and is_installed(path)]

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path)
        if spec is None or not _is_users(spec):
            return spec
        if path is None and self._is_on_the_shared_path(spec):
            spec = PathFinder.find_spec(name, [self._folder]) or spec
        if isinstance(spec.loader, SourceFileLoader):
            spec.loader = FromSource(name, spec.loader.path)
        return spec

    def _is_on_the_shared_path(self, spec: ModuleSpec) -> bool:
        """And not where the code itself has put a folder in front."""
        if not spec.origin:
            return False
        home = Path(spec.origin).parents[spec.submodule_search_locations is not None]
        return str(home) in self._shared_path


def _imported_since(earlier: list[str]) -> Iterable[str]:
    """Every pass asks, and torch has thousands of modules: to compare lists is far quicker than to subtract sets."""
    now = list(sys.modules)
    return now[len(earlier) :] if now[: len(earlier)] == earlier else set(now).difference(earlier)


def _spec_of(name: str) -> ModuleSpec | None:
    """Past any __getattr__: a lazy module would load."""
    spec: ModuleSpec | None = inspect.getattr_static(sys.modules[name], "__spec__", None)
    return spec
