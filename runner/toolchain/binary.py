"""What a compile leaves behind, with what only its PTX says of each kernel."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from runner.files.text import decoded
from runner.toolchain.cache import files_read
from runner.toolchain.signatures import Parameter, read_signatures
from runner.toolchain.sources import parameter_names

GRID_SYNC_HINT = "as a sync of the whole grid does, unless its launch has 'cooperative: true'"
_CLUSTER = re.compile(r"\.reqnctapercluster\s+([\d, ]+)")
_TEXTURE_1D = re.compile(r"\btex\.(?:\w+\.)?1d\.\w+\.\w+\.([sf]32)\b")
# Where the driver tells cooperative groups of their workspace.
_GRID_WORKSPACE = re.compile(r"%envreg[12]\b")


@dataclass(frozen=True)
class Traits:
    """`cluster` is from __cluster_dims__. A texture of one dim is fetched at an index, or sampled at a position."""

    cluster: tuple[int, ...] = ()
    fetches: bool = False
    samples: bool = False


def traits_of(ptx: str, kernel: str) -> Traits:
    """Of the whole module, for a host function, and for a kernel that reads no texture but through calls."""
    definition = re.search(rf"\.entry {re.escape(kernel)}\(.*?\n\}}\n", ptx, re.DOTALL)
    own = definition[0] if definition else ""
    cluster = _CLUSTER.search(own)
    coordinates = _TEXTURE_1D.findall(own) or _TEXTURE_1D.findall(ptx)
    return Traits(tuple(map(int, cluster[1].split(","))) if cluster else (), "s32" in coordinates, "f32" in coordinates)


def may_sync_grid(ptx: str) -> bool:
    return bool(_GRID_WORKSPACE.search(ptx))


MANIFEST = "manifest.json"
_PROBE_TARGET = re.compile(r"\b(runner_(?:entry|symbol)_\d+) = (?:generic\()?([\w$]+)")
_USAGE = re.compile(
    r"Function properties for (\S+)\n.*?(\d+) bytes spill stores.*\n.*Used (\d+) registers"
    r"(?:, used (\d+) barriers)?(?:.*?(\d+) bytes smem)?"
)
_REPORT_LINE = re.compile(r"ptxas info|\s+\d+ bytes stack frame|Remark: The warnings|\s*$")


@dataclass(frozen=True)
class Entry:
    symbol: str
    parameters: tuple[Parameter, ...]
    traits: Traits


@dataclass(frozen=True)
class Usage:
    """What ptxas says of a kernel."""

    registers: int
    shared_bytes: int
    spilled_bytes: int
    barriers: int = 1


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
    may_sync_grid: bool

    @classmethod
    def read(cls, path: Path) -> "Module":
        manifest = json.loads(path.with_name(MANIFEST).read_text())
        entries = {
            name: Entry(symbol, tuple(Parameter(*fields) for fields in parameters), Traits(tuple(cluster), *textures))
            for name, (symbol, parameters, (cluster, *textures)) in manifest["entries"].items()
        }
        usage = {name: Usage(*figures) for name, figures in manifest["usage"].items()}
        files = files_read(path.parent)
        return cls(path, entries, manifest["symbols"], manifest["warnings"], usage, files, manifest["may_sync_grid"])

    @property
    def ptx(self) -> Path:
        """The source's. That of each further unit lies beside it."""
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
    fingerprint: str = ""

    @classmethod
    def empty(cls, cc: int) -> "Binary":
        """For a point whose work is all done in Python."""
        return cls(None, None, "", 0.0, cc, Path())

    @property
    def modules(self) -> list[Module]:
        return [module for module in (self.cubin, self.library) if module]

    @property
    def may_sync_grid(self) -> bool:
        return any(module.may_sync_grid for module in self.modules)

    @property
    def linked_code(self) -> frozenset[str]:
        """The digests of the user's own objects and libraries that its host code is linked with."""
        files = self.library.files if self.library else {}
        return frozenset(content for path, content in files.items() if {".o", ".a", ".so"} & set(path.suffixes))

    def entry(self, name: str) -> Entry:
        return next(module.entries[name] for module in self.modules if name in module.entries)


def write_manifest(
    path: Path, entries: Sequence[str], symbols: Sequence[str], texts: Sequence[str], compiler_output: str
) -> None:
    """`path` has the probes. In a cubin, they are not themselves the way in, but point at it."""
    ptx = "".join(decoded(file.read_bytes()) for file in sorted(path.parent.glob("*.ptx")))
    linked_as, signatures = dict(_PROBE_TARGET.findall(ptx)), read_signatures(path)
    described: dict[str, Any] = {}
    for index, name in enumerate(entries):
        types, probe = signatures[index], f"runner_entry_{index}"
        symbol = linked_as.get(probe, probe)
        parameters = list(zip(types, parameter_names(name, len(types), texts), strict=True))
        described[name] = symbol, parameters, astuple(traits_of(ptx, symbol))
    probes = {name: f"runner_symbol_{index}" for index, name in enumerate(symbols)}
    usage = _USAGE.findall(compiler_output)
    manifest = {
        "entries": described,
        "symbols": {name: linked_as.get(probe, probe) for name, probe in probes.items()},
        "warnings": "\n".join(line for line in compiler_output.splitlines() if not _REPORT_LINE.match(line)),
        "usage": {
            name: (int(registers), int(shared or 0), int(spilled), int(barriers or 1))
            for name, spilled, registers, barriers, shared in usage
        },
        "may_sync_grid": may_sync_grid(ptx),
    }
    path.with_name(MANIFEST).write_text(json.dumps(manifest))
