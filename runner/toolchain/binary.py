"""What a compile leaves behind."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from runner.toolchain.cache import files_read
from runner.toolchain.signatures import Parameter, read_signatures
from runner.toolchain.sources import parameter_names

_MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Entry:
    symbol: str
    parameters: tuple[Parameter, ...]


@dataclass(frozen=True)
class Usage:
    """What ptxas says of a kernel."""

    registers: int
    shared_bytes: int
    spilled_bytes: int


@dataclass(frozen=True)
class Module:
    """One cubin or shared library. `entries` and `symbols` are keyed by their C++ names."""

    path: Path
    entries: Mapping[str, Entry]
    symbols: Mapping[str, str]
    warnings: str
    # By mangled name.
    usage: Mapping[str, Usage]
    # What the compiler read, with the digests.
    files: Mapping[Path, str]

    @classmethod
    def read(cls, path: Path) -> "Module":
        manifest = json.loads(path.with_name(_MANIFEST).read_text())
        entries = {
            name: Entry(symbol, tuple(Parameter(*parameter) for parameter in parameters))
            for name, (symbol, parameters) in manifest["entries"].items()
        }
        usage = {name: Usage(*figures) for name, figures in manifest["usage"].items()}
        return cls(path, entries, manifest["symbols"], manifest["warnings"], usage, files_read(path.parent))

    @property
    def ptx(self) -> Path:
        return self.path.with_suffix(".ptx")


@dataclass(frozen=True)
class Binary:
    """Launches come from the cubin, and calls from the library."""

    cubin: Module | None
    library: Module | None
    compiler: str
    compile_s: float
    cc: int
    toolkit_headers: Path

    @property
    def modules(self) -> list[Module]:
        return [module for module in (self.cubin, self.library) if module]

    def entry(self, name: str) -> Entry:
        return next(module.entries[name] for module in self.modules if name in module.entries)


def write_manifest(
    path: Path,
    entries: Sequence[str],
    symbols: Sequence[str],
    texts: Sequence[str],
    warnings: str,
    usage: Mapping[str, Usage],
    linked_as: Mapping[str, str] | None = None,
) -> None:
    """`linked_as` maps a probe's name to what it points at, where the probe is not itself the way in."""
    linked_as = linked_as or {}
    signatures = read_signatures(path)
    described: dict[str, Any] = {}
    for index, name in enumerate(entries):
        types, probe = signatures[index], f"runner_entry_{index}"
        symbol = linked_as.get(probe, probe)
        parameters = list(zip(types, parameter_names(name, len(types), texts), strict=True))
        described[name] = symbol, parameters
    probes = {name: f"runner_symbol_{index}" for index, name in enumerate(symbols)}
    manifest = {
        "entries": described,
        "symbols": {name: linked_as.get(probe, probe) for name, probe in probes.items()},
        "warnings": warnings,
        "usage": {name: astuple(figures) for name, figures in usage.items()},
    }
    path.with_name(_MANIFEST).write_text(json.dumps(manifest))
