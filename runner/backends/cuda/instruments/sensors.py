"""Power, energy, temperature and other users of a GPU, from NVML."""

import math
import time
from collections.abc import Callable
from typing import Any, TypeVar

import pynvml

from runner.backends.protocol import Conditions, NoEnergy
from runner.files.gpu_lock import other_workers

T = TypeVar("T")

# NVML averages power over a second, and asking takes longer than a short point does.
_FRESH_FOR_S = 0.5


def _or_none(read: Callable[[], T]) -> T | None:
    try:
        return read()
    except pynvml.NVMLError:
        return None


class NvmlSensors:
    """A MIG slice has processes of its own, but only the whole card has sensors."""

    def __init__(self, uuid: str) -> None:
        _or_none(pynvml.nvmlInit)
        self._uuid = uuid
        self._card: Any = _or_none(lambda: pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{uuid}"))
        self._slice: Any = None if self._card else _or_none(lambda: pynvml.nvmlDeviceGetHandleByUUID(f"MIG-{uuid}"))
        if self._slice:
            self._card = _or_none(lambda: pynvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(self._slice))
        self._last, self._read_at = Conditions(), -math.inf

    def read(self) -> Conditions:
        if (self._card or self._slice) and time.monotonic() - self._read_at > _FRESH_FOR_S:
            card = self._card or self._slice
            self._last = Conditions(
                _or_none(lambda: pynvml.nvmlDeviceGetPowerUsage(card) / 1e3),
                _or_none(lambda: float(pynvml.nvmlDeviceGetTemperature(card, pynvml.NVML_TEMPERATURE_GPU))),
                _or_none(self._other_processes),
            )
            self._read_at = time.monotonic()
        return self._last

    def _other_processes(self) -> int:
        workers = other_workers(self._uuid)
        listed = len(pynvml.nvmlDeviceGetComputeRunningProcesses(self._slice or self._card))
        # One may have come or gone meanwhile.
        return max(listed - 1 - max(workers, other_workers(self._uuid)), 0)

    def joules(self) -> float:
        if self._slice:
            raise NoEnergy("a MIG slice shares its card's counter with the other slices")
        if not self._card:
            raise NoEnergy("NVML does not know this GPU")
        try:
            return float(pynvml.nvmlDeviceGetTotalEnergyConsumption(self._card)) / 1e3
        except pynvml.NVMLError as error:
            raise NoEnergy(f"NVML has no energy counter for this GPU ({error})") from None
