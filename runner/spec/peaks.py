"""How many operations a second a device can do in each number format."""

from collections import Counter
from collections.abc import Iterable

from runner.spec.dtypes import DType
from runner.spec.hardware.device import Device
from runner.spec.plan import Buffer

# Formats that arithmetic can be in, and that are no dtype.
TF32, FLOAT8 = "tf32", "float8"

# Multiply-adds of one SM in one clock, by compute capability. Tensor cores count, without sparsity, at their best:
# a GeForce's are half as fast when they sum in float32.
_FLOAT32 = {70: 64, 72: 64, 75: 64, 80: 64}
_FLOAT64 = {70: 32, 80: 64, 90: 128, 100: 64}
_FLOAT16 = {70: 512, 72: 512, 75: 512, 80: 1024, 86: 512, 87: 1024, 89: 512, 90: 2048, 100: 4096, 120: 512}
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
    lanes: float
    if number_format in _ON_TENSOR_CORES:
        since, rate = _ON_TENSOR_CORES[number_format]
        if device.cc < since or device.cc not in _FLOAT16:
            return None
        lanes = rate * _FLOAT16[device.cc]
    elif number_format == DType.FLOAT64:
        lanes = _FLOAT64.get(device.cc, 2)
    else:
        lanes = _FLOAT32.get(device.cc, 128)
    return 2 * lanes * device.sm_count * device.sm_clock_mhz / 1e3


def main_format(operands: Iterable[Buffer]) -> DType:
    """That of most of the bytes, and the narrower at a tie. Wide integers are taken to be indices."""
    nbytes: Counter[DType] = Counter()
    for buffer in operands:
        if not buffer.dtype.is_integer or buffer.dtype in _ON_TENSOR_CORES:
            nbytes[buffer.dtype.real] += buffer.nbytes
    return max(nbytes, key=lambda dtype: (nbytes[dtype], -dtype.itemsize), default=DType.FLOAT32)
