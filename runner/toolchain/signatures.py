"""Parameter types, read from the mangled names that the probes leave in a binary."""

import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.spec.dtypes import DType
from runner.spec.errors import ConfigError
from runner.spec.language.brackets import split_outside_brackets

_MANGLED = re.compile(rb"_ZN12runner_probe9signatureI\w+")
_DEMANGLED = re.compile(r"signature<(\d+), runner_probe::List<(.*)> ?>\(\)")
_QUALIFIERS = re.compile(r"\b(const|volatile|restrict|__restrict)\b")
_SCALARS = {
    **{dtype.c_type: dtype for dtype in DType if dtype.kind != "c"},
    "char": DType.INT8,
    "long": DType.INT64,
    "unsigned long": DType.UINT64,
}
_VECTOR = re.compile(r"(u?)(char|short|int|long|longlong|float|double)[1-4](?:_\d+a)?")
_PACKS = {"__half2": DType.FLOAT16, "__nv_bfloat162": DType.BFLOAT16} | {
    dtype.c_type.replace("fp8", f"fp8x{count}"): dtype for dtype in DType if dtype.is_float8 for count in (2, 4)
}


@dataclass(frozen=True)
class Parameter:
    c_type: str
    name: str = ""

    @property
    def _bare(self) -> str:
        return " ".join(_QUALIFIERS.sub("", self.c_type).split())

    @property
    def is_stream(self) -> bool:
        return self._bare == "CUstream_st*"

    @property
    def is_pointer(self) -> bool:
        return self._bare.endswith("*") or "(*)" in self._bare

    @property
    def scalar(self) -> DType | None:
        """The type of a number passed by value."""
        return _SCALARS.get(self._bare)

    @property
    def element(self) -> DType | None:
        """The type of the numbers pointed to, alone or in vectors. None for void and for a struct."""
        pointee = self._bare.partition("(*)")[0].removesuffix("*").strip()
        if vector := _VECTOR.fullmatch(pointee):
            pointee = ("unsigned " if vector[1] else "") + vector[2].replace("longlong", "long long")
        return _SCALARS.get(pointee) or _PACKS.get(pointee)


def read_signatures(binary: Path) -> dict[int, list[str]]:
    """The parameter types of each probed entry, by its index."""
    mangled = sorted({name.decode() for name in _MANGLED.findall(binary.read_bytes())})
    signatures = {}
    for line in _demangle(mangled):
        if match := _DEMANGLED.search(line):
            signatures[int(match[1])] = list(filter(None, split_outside_brackets(match[2], "([<", ")]>")))
    return signatures


def _demangle(names: Sequence[str]) -> list[str]:
    try:
        done = subprocess.run(["c++filt", "-n"], input="\n".join(names), capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise ConfigError(f"c++filt does not run ({error}): install binutils") from None
    return done.stdout.splitlines()
