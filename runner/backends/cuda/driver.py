"""The few calls that go straight to the driver. Light to import, so that a worker can make them first of all."""

import ctypes
import threading
import uuid
from contextlib import suppress
from functools import cache

from runner.files import gpu_lock

_NO_DEVICE = 100
_MAJOR, _MINOR = 75, 76
_OLDEST_CUDA = 12000
_REMEDY = "install NVIDIA's driver, and check it with nvidia-smi"


@cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def count_gpus() -> tuple[int, str | None]:
    """The number of visible GPUs, and what is wrong with the driver, if anything, with the remedy."""
    try:
        driver = library()
    except OSError:
        return 0, f"libcuda.so.1 was not found: {_REMEDY}"
    count = ctypes.c_int()
    code = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    if code not in (0, _NO_DEVICE):
        return 0, f"the driver failed with CUDA error {code}: {_REMEDY}"
    if count.value and cuda_version() < _OLDEST_CUDA:
        return count.value, f"the driver takes only {_supported_cuda()}: update it to 525 or newer, for CUDA 12"
    return count.value, None


class EarlyContext:
    """Opens a machine's only GPU before anyone has asked for it. Of several, another's might be disturbed."""

    def __init__(self) -> None:
        self._is_open = False
        self._opening = threading.Thread(target=self._open, daemon=True)
        self._opening.start()

    def _open(self) -> None:
        if count_gpus() == (1, None):
            gpu_lock.count_this_worker(uuid_of(0))
            self._is_open = not library().cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)

    def let_go(self) -> None:
        """The context stays if a backend has taken it meanwhile."""
        self._opening.join()
        if self._is_open:
            self._is_open = False
            library().cuDevicePrimaryCtxRelease_v2(0)
            if not is_open_here(0):
                gpu_lock.stop_counting()


def is_open_here(index: int) -> bool:
    """Whether this process has a context on that GPU, as a notebook that has used PyTorch does."""
    flags, is_active = ctypes.c_uint(), ctypes.c_int()
    with suppress(OSError):
        library().cuDevicePrimaryCtxGetState(index, ctypes.byref(flags), ctypes.byref(is_active))
    return bool(is_active.value)


def cuda_version() -> int:
    """The newest that the driver takes: 13000 for 13.0."""
    version = ctypes.c_int()
    library().cuDriverGetVersion(ctypes.byref(version))
    return version.value


def compute_capability(index: int) -> int:
    major, minor = ctypes.c_int(), ctypes.c_int()
    library().cuDeviceGetAttribute(ctypes.byref(major), _MAJOR, index)
    library().cuDeviceGetAttribute(ctypes.byref(minor), _MINOR, index)
    return 10 * major.value + minor.value


def _supported_cuda() -> str:
    return f"CUDA {cuda_version() // 1000}.{cuda_version() % 1000 // 10}"


def driver_version() -> str:
    import pynvml

    supported = _supported_cuda()
    try:
        pynvml.nvmlInit()
        return f"{pynvml.nvmlSystemGetDriverVersion()} ({supported})"
    except pynvml.NVMLError:
        return supported


def uuid_of(index: int) -> str:
    handle, identity = ctypes.c_int(), ctypes.create_string_buffer(16)
    library().cuDeviceGet(ctypes.byref(handle), index)
    library().cuDeviceGetUuid_v2(identity, handle)
    return str(uuid.UUID(bytes=identity.raw))


class Pin:
    """Keeps host memory pinned. PyCUDA's register_host_memory cannot hold on to its array under NumPy 2."""

    def __init__(self, address: int, nbytes: int, owner: object) -> None:
        self._address, self._owner = ctypes.c_void_p(address), owner
        self.__array_interface__ = {"data": (address, False), "shape": (nbytes,), "typestr": "|u1"}
        if code := library().cuMemHostRegister_v2(self._address, ctypes.c_size_t(nbytes), 0):
            raise MemoryError(f"{nbytes:,} bytes cannot be pinned (CUDA error {code}); stream=false pins none")

    def __del__(self) -> None:
        library().cuMemHostUnregister(self._address)
