"""What a compile leaves behind."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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
    spilled_bytes: int = 0


@dataclass(frozen=True)
class Module:
    """One cubin or shared library. `entries` and `symbols` are keyed by their C++ names."""

    path: Path
    entries: Mapping[str, Entry]
    symbols: Mapping[str, str]
    warnings: str
    # What the compiler read, with the digests.
    files: Mapping[Path, str]

    @classmethod
    def read(cls, path: Path) -> "Module":
        manifest = json.loads(path.with_name(_MANIFEST).read_text())
        entries = {
            name: Entry(symbol, tuple(Parameter(*parameter) for parameter in parameters), spilled)
            for name, (symbol, parameters, spilled) in manifest["entries"].items()
        }
        return cls(path, entries, manifest["symbols"], manifest["warnings"], files_read(path.parent))


@dataclass(frozen=True)
class Binary:
    """On a GPU, launches come from the cubin and calls from the library. The emulator has only a library."""

    cubin: Module | None
    library: Module | None
    compiler: str
    compile_s: float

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
    warnings: str = "",
    linked_as: Mapping[str, str] | None = None,
    spills: Mapping[str, int] | None = None,
) -> None:
    """`linked_as` maps a probe's name to what it points at, where the probe is not itself the way in."""
    linked_as, spills = linked_as or {}, spills or {}
    signatures = read_signatures(path)
    described: dict[str, Any] = {}
    for index, name in enumerate(entries):
        types, probe = signatures[index], f"runner_entry_{index}"
        symbol = linked_as.get(probe, probe)
        parameters = list(zip(types, parameter_names(name, len(types), texts), strict=True))
        described[name] = symbol, parameters, spills.get(symbol, 0)
    probes = {name: f"runner_symbol_{index}" for index, name in enumerate(symbols)}
    manifest = {
        "entries": described,
        "symbols": {name: linked_as.get(probe, probe) for name, probe in probes.items()},
        "warnings": warnings,
    }
    path.with_name(_MANIFEST).write_text(json.dumps(manifest))
