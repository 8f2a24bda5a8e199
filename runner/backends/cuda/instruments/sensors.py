"""Power, temperature and other users of a GPU, from NVML."""

import math
import time
from collections.abc import Callable
from typing import Any, TypeVar

import pynvml

from runner.backends.protocol import Conditions

T = TypeVar("T")

# NVML averages power over a second, and asking takes longer than a short point does.
_FRESH_FOR_S = 0.5


def _or_none(read: Callable[[], T]) -> T | None:
    try:
        return read()
    except pynvml.NVMLError:
        return None


class NvmlSensors:
    def __init__(self, uuid: str | None) -> None:
        _or_none(pynvml.nvmlInit)
        self._gpu: Any = _or_none(lambda: pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{uuid}"))
        self._last, self._read_at = Conditions(), -math.inf

    def read(self) -> Conditions:
        if self._gpu and time.monotonic() - self._read_at > _FRESH_FOR_S:
            gpu = self._gpu
            self._last = Conditions(
                _or_none(lambda: pynvml.nvmlDeviceGetPowerUsage(gpu) / 1e3),
                _or_none(lambda: float(pynvml.nvmlDeviceGetTemperature(gpu, pynvml.NVML_TEMPERATURE_GPU))),
                # Counted, not matched by id: in a container NVML gives the host's process ids.
                _or_none(lambda: max(len(pynvml.nvmlDeviceGetComputeRunningProcesses(gpu)) - 1, 0)),
            )
            self._read_at = time.monotonic()
        return self._last
