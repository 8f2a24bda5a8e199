"""What a row records of which point it is and where it came from, with no absolute path in it."""

import json
import math
import os
import re
import shlex
import subprocess
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from runner.files.digests import digest, file_digest
from runner.files.paths import PACKAGE, with_relative_paths
from runner.results.row import PARAM_PREFIX, Row
from runner.spec.hardware.architectures import arch_of
from runner.spec.hardware.device import Device
from runner.spec.kernel import Kernel
from runner.spec.plan import Plan
from runner.spec.points import Request
from runner.spec.settings import FIELD_PREFIX, Reach, Settings, key_named, nested
from runner.spec.units import MAX_COUNT, Shape, format_shape
from runner.toolchain.pool import CompilePool
from runner.toolchain.unit import PROBES


def _count_and_text(column: str, text_column: str, shape: Shape | None) -> Row:
    if shape is None:
        return {column: None, text_column: None}
    count = math.prod(shape)
    return {column: count if count <= MAX_COUNT else None, text_column: format_shape(shape)}


def _overrides(settings: Settings) -> str | None:
    """By field, so that the order in which they were typed makes no other point."""
    words = (word.replace(FIELD_PREFIX, "", 1) for word in settings.overrides)
    return with_relative_paths(" ".join(sorted(words, key=lambda word: word.lstrip("~").partition("=")[0]))) or None


def point_columns(kernel: Kernel, settings: Settings, device: Device, plan: Plan | None = None) -> Row:
    strided = filter(None, (step.tunable_grid for step in (plan.steps if plan else ())))
    own_inits = (
        buffer.init[0] if isinstance(buffer.init, tuple) else str(buffer.init)
        for buffer in kernel.spec.buffers.values()
        if buffer.is_input
    )
    # A kernel's `inputs` may settle the size and the dtype, and its buffers may leave init= without effect.
    settings = plan.settings if plan else settings
    return {
        "kernel": kernel.name,
        "family": kernel.spec.family or kernel.name,
        "task": settings.task,
        "dtype": settings.dtype and settings.dtype.value,
        **_count_and_text("size", "shape", settings.size),
        **_count_and_text("block", "block_shape", settings.block),
        **_count_and_text("grid", "grid_shape", settings.grid or next(strided, None)),
        "cache": settings.cache,
        "stream": settings.stream,
        "init": settings.init or with_relative_paths(",".join(dict.fromkeys(own_inits))) or None,
        "data": kernel.data_params(settings.params),
        "layout": settings.layout,
        "seed": settings.seed,
        "l2": settings.l2,
        "batch": settings.batch,
        "overrides": _overrides(settings),
        "arch": arch_of(device.cc),
        "backend": device.backend,
        "device": device.name,
        **{PARAM_PREFIX + name: value for name, value in settings.params},
    }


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

    return [f"{name} {package.version}" for name in _PACKAGES for package in distributions(name=name)]


def _files_of(kernel: Kernel) -> list[Path]:
    data = (source for source in kernel.input_files.values() if isinstance(source, Path))
    python = (function.path for function in kernel.all_functions if not function.pickled)
    return [*kernel.sources, *kernel.units, *data, *python]


class Dependencies:
    """Files are named from the folder of the kernel's YAML, so a project may be moved or copied."""

    def __init__(self, kernel: Kernel) -> None:
        self._folder = kernel.folder.resolve()
        self._fields: list[str | bytes] = [
            *(json.dumps(own.fields) for own in kernel.with_used),
            *(function.pickled for function in kernel.all_functions if function.pickled),
        ]
        self._name = cache(self._relative)
        self._current = cache(lambda name: file_digest(self._folder / name))
        self._named = [self._name(path) for own in kernel.with_used for path in _files_of(own)]

    def _relative(self, path: Path) -> str:
        # A row holds only UTF-8. A name that this changes is not found again, so its point is not resumed.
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


_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def _git(*arguments: str | Path) -> str:
    """Empty if it fails, as it does outside a repository."""
    command = ["git", "--no-optional-locks", "--literal-pathspecs", *arguments]
    try:
        return os.fsdecode(subprocess.run(command, capture_output=True, check=True).stdout)
    except (OSError, subprocess.CalledProcessError):
        return ""


class Repository:
    """The one around the working directory, if any."""

    def __init__(self) -> None:
        # git answers while the first point runs.
        pool = CompilePool(2)
        self._top_and_head = pool.submit(_git, "rev-parse", "--show-toplevel", "HEAD")
        self._edits = pool.submit(_git, "status", "--porcelain", "--untracked-files=no")
        self.commit = cache(self._commit)

    def _commit(self, files: tuple[Path, ...]) -> str | None:
        """With -dirty if a tracked file is edited, or one of the point's `files` was never added."""
        top, _, head = self._top_and_head.result().strip().rpartition("\n")
        if not head:
            return None
        real = (file.resolve() for file in files)
        own = [file for file in real if file.is_relative_to(top) and not file.is_relative_to(PACKAGE)]
        is_dirty = self._edits.result() or (own and _git("status", "--porcelain", "--untracked-files=all", "--", *own))
        return f"{head}-dirty" if is_dirty else head


def to_yaml(fields: Mapping[str, Any]) -> str:
    text: str = yaml.dump(
        dict(fields), Dumper=_DUMPER, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100
    )
    return text


def kernel_yaml(kernel: Kernel) -> str:
    return with_relative_paths(to_yaml({"kernel": {"name": kernel.name, **kernel.fields}}))


def settings_yaml(settings: Settings) -> str:
    keys = settings.to_keys(Reach.POINT, Reach.RUN)
    return to_yaml(nested({key: value for key, value in keys.items() if key != "kernel"}))


def chosen_keys(settings: Settings, *reaches: Reach) -> dict[str, Any]:
    """The keys that give this point with no experiment behind them."""
    return {
        key: value
        for key, value in settings.to_keys(*reaches).items()
        if key == "kernel" or (key != "experiment" and value not in (None, key_named(key).default))
    }


def command(settings: Settings, request: Request) -> str:
    words = [f"{key}={_spelled(value)}" for key, value in chosen_keys(settings, Reach.POINT, Reach.RUN).items()]
    return with_relative_paths(
        shlex.join(["python", "-m", "runner", *words, *settings.overrides, *request.rerun_arguments])
    )


def _spelled(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    text = str(value).replace("${", "\\${")
    return text if re.fullmatch(r"[\w.:+-]+", text) and text != "null" else f'"{text}"'
