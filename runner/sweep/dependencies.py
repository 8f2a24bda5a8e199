"""The files that a point was made from, and whether they are still as they were."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from runner.files.digests import digest, file_digest
from runner.results.row import Row
from runner.spec.kernel import Kernel
from runner.spec.plan import Plan
from runner.toolchain.unit import PROBES

# They compile a python step's kernels.
_PACKAGES = ("torch", "triton", "numba", "numba-cuda", "cupy-cuda12x", "cupy-cuda13x")
_THEIR_VARIABLES = re.compile(r"(TRITON|TORCHINDUCTOR|TORCH_CUDA|NUMBA|CUPY|NVCC)_\w+(?<!_DIR)")


def build_hash(fingerprint: str, plan: Plan) -> str:
    """Of all that turns a point's files into its code. `fingerprint` is its binary's."""
    if not plan.python_functions:
        return digest([fingerprint])[:16]
    variables = sorted(f"{name}={os.environ[name]}" for name in filter(_THEIR_VARIABLES.fullmatch, os.environ))
    return digest([fingerprint, *_package_versions(), *variables])[:16]


@cache
def _package_versions() -> list[str]:
    from importlib.metadata import distributions

    return [f"{name} {each.version}" for name in _PACKAGES for each in distributions(name=name)]


class Dependencies:
    """Files are named from the folder of the kernel's YAML, so a project may be moved or copied."""

    def __init__(self, kernel: Kernel) -> None:
        self._folder = kernel.folder.resolve()
        self._fields: list[str | bytes] = [
            json.dumps(kernel.fields),
            *(each.pickled for each in kernel.all_functions if each.pickled),
        ]
        self._name = cache(self._relative)
        self._current = cache(lambda name: file_digest(self._folder / name))
        data = (each for each in kernel.input_files.values() if isinstance(each, Path))
        python = (each.path for each in kernel.all_functions if not each.pickled)
        self._named = [self._name(each) for each in (*kernel.sources, *kernel.units, *data, *python)]

    def _relative(self, path: Path) -> str:
        # A row holds only UTF-8. A name that this spoils is not found again, so its point is not resumed.
        return os.path.relpath(path.parent.resolve() / path.name, self._folder).encode(errors="replace").decode()

    def columns(self, read: Mapping[Path, str]) -> Row:
        """`read` has the digest of each file as the compiler or the interpreter found it."""
        found = {self._name(path): content for path, content in read.items() if path != PROBES}
        digests = {name: self._current(name) for name in self._named if name not in found} | found
        return {"source_hash": self._hash(digests), "depends_on": sorted(digests)}

    def are_unchanged(self, source_hash: str, depends_on: Iterable[str]) -> bool:
        return source_hash == self._hash({name: self._current(name) for name in (*self._named, *depends_on)})

    def _hash(self, digests: Mapping[str, str]) -> str:
        return digest([*self._fields, *(digests[name] for name in sorted(digests))])[:16]
