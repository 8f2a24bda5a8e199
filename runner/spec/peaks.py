"""How many operations a second a device can do in each number format."""

import re
from collections import Counter
from collections.abc import Iterable

from runner.spec.dtypes import DType
from runner.spec.hardware.device import Device
from runner.spec.plan import Buffer

# Formats that arithmetic can be in, and that are no dtype.
TF32, FLOAT8 = "tf32", "float8"

# Multiply-adds of one SM in one clock, by compute capability. Tensor cores count, without sparsity, at their best:
# a GeForce's are half as fast when they sum in float32.
_FLOAT32 = dict.fromkeys([70, 72, 75, 80], 64) | dict.fromkeys([86, 87, 88, 89, 90, 100, 103, 110, 120, 121], 128)
_FAST_FLOAT64 = {70: 32, 80: 64, 90: 128, 100: 64}
_SLOW_FLOAT64 = dict.fromkeys([75, 86, 89, 120], 2)
_FLOAT16 = {70: 512, 72: 512, 75: 512, 80: 1024, 86: 512, 87: 1024, 89: 512, 90: 2048, 100: 4096, 120: 512}
# Their tensor cores are slower than their compute capability says, or absent.
_OTHER_TENSOR_CORES = re.compile(r"\b(H20|L20|L2|GTX 16\d\d|MX\d+|T[4-6]\d\d|T[12]\d00)\b")
# The first compute capability whose tensor cores take the format, and its rate against float16's.
_ON_TENSOR_CORES: dict[str, tuple[int, float]] = {
    DType.FLOAT16: (70, 1),
    DType.BFLOAT16: (80, 1),
    TF32: (80, 0.5),
    DType.INT8: (72, 2),
    DType.UINT8: (72, 2),
    **dict.fromkeys([FLOAT8, DType.FLOAT8_E4M3, DType.FLOAT8_E5M2], (89, 2)),
}


def peak_gflops(device: Device, number_format: str) -> float | None:
    """None where it is not known."""
    lanes = _lanes(device, number_format)
    return 2 * lanes * device.sm_count * device.sm_clock_mhz / 1e3 or None


def _lanes(device: Device, number_format: str) -> float:
    if number_format in _ON_TENSOR_CORES:
        since, rate = _ON_TENSOR_CORES[number_format]
        is_known = device.cc >= since and not _OTHER_TENSOR_CORES.search(device.name)
        return rate * _FLOAT16.get(device.cc, 0) * is_known
    if number_format == DType.FLOAT64:
        return (_FAST_FLOAT64 if device.has_fast_fp64 else _SLOW_FLOAT64).get(device.cc, 0)
    return _FLOAT32.get(device.cc, 0)


def main_format(operands: Iterable[Buffer]) -> DType:
    """That of most of the bytes, and the narrower at a tie. Wide integers are taken to be indices."""
    nbytes: Counter[DType] = Counter()
    for buffer in operands:
        if not buffer.dtype.is_integer or buffer.dtype in _ON_TENSOR_CORES:
            nbytes[buffer.dtype.real] += buffer.nbytes
    return max(nbytes, key=lambda dtype: (nbytes[dtype], -dtype.itemsize), default=DType.FLOAT32)
