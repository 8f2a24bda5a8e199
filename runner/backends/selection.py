"""Chooses a backend, and imports only that one."""

from contextlib import suppress
from importlib import import_module
from pathlib import Path

from runner.backends.occupancy import compile_calculator
from runner.backends.protocol import Backend
from runner.files.digests import source_digest
from runner.spec.dtypes import DType
from runner.spec.hardware.device import Device
from runner.spec.plan import Build
from runner.toolchain.binary import Binary
from runner.toolchain.nvcc import compile_build
from runner.toolchain.toolkits import choose_toolkit


def import_likely_backend() -> None:
    """While a worker waits to be told which one to open: where PyCUDA is installed, it is mostly that one."""
    with suppress(ImportError):
        import_module("runner.backends.cuda.backend")


def open_backend(name: str, index: int) -> Backend:
    """Only a worker calls this: a process that has opened a GPU can be ruined by any kernel."""
    from runner.backends.cuda import discovery

    if name == "emulator" or (name == "auto" and not discovery.gpu_expected()):
        from runner.backends.emulator.backend import EmulatorBackend

        return EmulatorBackend()
    discovery.require_gpu(index)
    from runner.backends.cuda.backend import CudaBackend

    return CudaBackend(index)


def compile_support(device: Device, compared: DType | None) -> None:
    """What a worker would otherwise compile for itself: for any point, or to compare outputs of a float type."""
    if device.is_gpu:
        from runner.backends.cuda.instruments.source import compile_instruments

        compile_instruments(device.target, compared)
    elif compared is None:
        prepare_emulator()


def prepare_emulator() -> None:
    from runner.backends.emulator.building import runtime_part

    runtime_part("core")


def emulator_fingerprint() -> str:
    return source_digest(Path(__file__).with_name("emulator"))


def compile_for_watch(gpu: Device, build: Build) -> Binary:
    """What the emulator runs of a GPU's point. Its launches share the GPU's cubin."""
    from runner.backends.emulator.compile import compile_for_emulator

    return compile_for_emulator(build, gpu.target)


def compile_occupancy(device: Device) -> None:
    compile_calculator(choose_toolkit(device.target).headers)


def compile_for(device: Device, build: Build) -> Binary:
    if build.is_empty:
        return Binary.empty(device.cc)
    if device.is_gpu:
        return compile_build(build, device.target)
    from runner.backends.emulator.compile import compile_for_emulator

    return compile_for_emulator(build, device.target)
