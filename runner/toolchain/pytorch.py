"""The installed PyTorch, as a compiler needs it. It is not imported, which would take seconds."""

import importlib.util
import re
import sysconfig
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from runner.spec.errors import Skipped
from runner.toolchain import sources

PYTHONS_HEADERS = Path(sysconfig.get_path("include"))
# Those that PyTorch gives each extension.
NVCC_FLAGS = (
    *(
        f"-D__CUDA_NO_{name}__"
        for name in ("HALF_OPERATORS", "HALF_CONVERSIONS", "BFLOAT16_CONVERSIONS", "HALF2_OPERATORS")
    ),
    "--expt-relaxed-constexpr",
)
_HEADER = re.compile(r"(torch|ATen|c10|THC|pybind11)/")
_WITH_A_TENSOR = re.compile(r"(\w+)\s*\([^(){};]*\bTensor\b")


@dataclass(frozen=True)
class Torch:
    folder: Path
    version: str
    # The flag for the C++ that its headers are written in.
    standard: str

    @property
    def include_flags(self) -> list[str]:
        include = self.folder / "include"
        return [f"-I{include}", f"-I{include}/torch/csrc/api/include", f"-I{PYTHONS_HEADERS}"]


@cache
def installed_torch() -> Torch:
    if not ((spec := importlib.util.find_spec("torch")) and spec.origin):
        raise Skipped("torch is not installed: pip install torch")
    folder = Path(spec.origin).parent
    standard = max(re.findall(r"-std=c\+\+\d+", (folder / "utils" / "cpp_extension.py").read_text("utf-8")))
    return Torch(folder, (folder / "version.py").read_text(), standard)


def torchs_headers(texts: Iterable[str]) -> list[str]:
    """Those that the sources name."""
    return list(filter(_HEADER.match, sources.included(texts)))


def functions_of_tensors(texts: Iterable[str]) -> frozenset[str]:
    """The names of those that have one of PyTorch's tensors among their parameters."""
    texts = list(texts)
    return frozenset(_WITH_A_TENSOR.findall("\n".join(texts)) if torchs_headers(texts) else ())
