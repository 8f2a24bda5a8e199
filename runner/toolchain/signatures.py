"""Parameter types, read from the mangled names that the probes leave in a binary."""

import re
from dataclasses import dataclass
from pathlib import Path

from runner.spec.dtypes import DType
from runner.spec.language.snippets import split_outside_brackets
from runner.toolchain.compilers import binutils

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
class Member:
    """Its place is in bits, for the sake of bit-fields."""

    parameter: "Parameter"
    offset: int
    bits: int


@dataclass(frozen=True)
class Layout:
    """An array has a `count`, and its first element as its only member."""

    nbytes: int
    members: tuple[Member, ...]
    count: int | None = None


@dataclass(frozen=True)
class Parameter:
    """Of a function, or a field of one. Only a struct or an array has a `layout`."""

    c_type: str
    name: str = ""
    layout: Layout | None = None

    @property
    def _bare(self) -> str:
        return " ".join(_QUALIFIERS.sub("", self.c_type).split()).replace(" *", "*")

    @property
    def is_struct(self) -> bool:
        return not (self.is_pointer or self.scalar or self.is_tensor_map)

    @property
    def is_tensor_map(self) -> bool:
        return self._bare == "CUtensorMap_st"

    @property
    def target(self) -> "Parameter":
        """What a pointer points at."""
        return Parameter(self._bare.partition("(*)")[0].removesuffix("*").strip())

    @property
    def points_at_const(self) -> bool:
        return "const" in re.split(r"[(*]", self.c_type)[0].split()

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
        pointee = self.target.c_type
        if vector := _VECTOR.fullmatch(pointee):
            pointee = ("unsigned " if vector[1] else "") + vector[2].replace("longlong", "long long")
        return _SCALARS.get(pointee) or _PACKS.get(pointee)


def read_signatures(binary: Path) -> dict[int, list[str]]:
    """The parameter types of each probed entry, by its index."""
    mangled = sorted({name.decode() for name in _MANGLED.findall(binary.read_bytes())})
    signatures = {}
    for line in binutils("c++filt", "-n", given="\n".join(mangled)).splitlines():
        if match := _DEMANGLED.search(line):
            signatures[int(match[1])] = list(filter(None, split_outside_brackets(match[2], "([<", ")]>")))
    return signatures
