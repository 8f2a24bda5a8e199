"""Element types, under their NumPy names."""

import math
from enum import StrEnum
from typing import Any, Self

import numpy as np

from runner.spec.errors import suggestion


class DType(StrEnum):
    """`c_type` is what a template argument or a define becomes; `kind` is NumPy's letter."""

    c_type: str
    itemsize: int
    kind: str

    def __new__(cls, name: str, c_type: str, itemsize: int, kind: str) -> Self:
        member = str.__new__(cls, name)
        member._value_ = name
        member.c_type, member.itemsize, member.kind = c_type, itemsize, kind
        return member

    BOOL = "bool", "bool", 1, "b"
    INT8 = "int8", "signed char", 1, "i"
    INT16 = "int16", "short", 2, "i"
    INT32 = "int32", "int", 4, "i"
    INT64 = "int64", "long long", 8, "i"
    UINT8 = "uint8", "unsigned char", 1, "u"
    UINT16 = "uint16", "unsigned short", 2, "u"
    UINT32 = "uint32", "unsigned int", 4, "u"
    UINT64 = "uint64", "unsigned long long", 8, "u"
    FLOAT8_E4M3 = "float8_e4m3fn", "__nv_fp8_e4m3", 1, "f"
    FLOAT8_E5M2 = "float8_e5m2", "__nv_fp8_e5m2", 1, "f"
    FLOAT16 = "float16", "__half", 2, "f"
    BFLOAT16 = "bfloat16", "__nv_bfloat16", 2, "f"
    FLOAT32 = "float32", "float", 4, "f"
    FLOAT64 = "float64", "double", 8, "f"
    COMPLEX64 = "complex64", "float2", 8, "c"
    COMPLEX128 = "complex128", "double2", 16, "c"

    @property
    def is_integer(self) -> bool:
        return self.kind in "biu"

    @property
    def is_float8(self) -> bool:
        return self.kind == "f" and self.itemsize == 1

    @property
    def real(self) -> "DType":
        """The type of a complex number's parts; any other type is its own."""
        return {DType.COMPLEX64: DType.FLOAT32, DType.COMPLEX128: DType.FLOAT64}.get(self, self)

    @property
    def bounds(self) -> tuple[int, int]:
        """An integer type's least and greatest value."""
        bits = 1 if self is DType.BOOL else 8 * self.itemsize
        return (-(1 << bits - 1), (1 << bits - 1) - 1) if self.kind == "i" else (0, (1 << bits) - 1)

    @property
    def extremes(self) -> tuple[float, float]:
        """Its lowest and highest value, which are infinite where it has infinities."""
        if self.is_integer:
            return self.bounds
        largest = float(self.floats.max) if self is DType.FLOAT8_E4M3 else math.inf
        return -largest, largest

    def bytes_of(self, value: float) -> bytes:
        """A ValueError's text goes on from the value: it "does not fit"."""
        if self.is_integer:
            low, high = self.bounds
            if not math.isfinite(value) or value != int(value):
                raise ValueError("is not a whole number")
            if not low <= value <= high:
                raise ValueError(f"does not fit: its range is {low:,} to {high:,}")
            return np.array(int(value), self.numpy).tobytes()
        with np.errstate(over="ignore"):
            rounded = np.array(float(value)).astype(self.numpy)
        if math.isfinite(value) and not np.isfinite(rounded):
            raise ValueError("does not fit")
        return rounded.tobytes()

    @property
    def floats(self) -> "np.finfo[Any]":
        """The limits of a float type, or of a complex one's parts."""
        if self in NOT_IN_NUMPY:
            import ml_dtypes

            limits: np.finfo[Any] = ml_dtypes.finfo(self.numpy)  # type: ignore[no-untyped-call]
            return limits
        return np.finfo(self.numpy)

    @property
    def numpy(self) -> np.dtype[Any]:
        if self in NOT_IN_NUMPY:
            import ml_dtypes

            added: np.dtype[Any] = np.dtype(getattr(ml_dtypes, self.value))
            return added
        return np.dtype(self.value)


NOT_IN_NUMPY = frozenset({DType.BFLOAT16, DType.FLOAT8_E4M3, DType.FLOAT8_E5M2})
DTYPE_NAMES: dict[str, DType] = {
    **{dtype.value: dtype for dtype in DType},
    **{f"{dtype.kind}{8 * dtype.itemsize}": dtype for dtype in DType if dtype.kind in "iu"},
    "f16": DType.FLOAT16,
    "bf16": DType.BFLOAT16,
    "f32": DType.FLOAT32,
    "f64": DType.FLOAT64,
    # As in CUDA, not as in NumPy, where float and int are 64 bits wide.
    "half": DType.FLOAT16,
    "float": DType.FLOAT32,
    "double": DType.FLOAT64,
    "int": DType.INT32,
}


def parse_dtype(value: object) -> DType:
    name = str(getattr(value, "__name__", value)).strip().lower()
    name = name.removeprefix("np.").removeprefix("numpy.").removeprefix("torch.").removesuffix("_t")
    if name not in DTYPE_NAMES:
        raise ValueError(f"not a dtype; {suggestion(name, DType)}")
    return DTYPE_NAMES[name]
