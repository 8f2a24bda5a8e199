"""`devices`: the GPUs and the tools, and how to get whatever is missing."""

from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version

from runner.backends.cuda import discovery
from runner.backends.cuda.driver import compute_capability, count_gpus, cuda_version, driver_version
from runner.cli import terminal
from runner.cli.parser import Parser
from runner.cli.terminal import text
from runner.spec.dtypes import DType
from runner.spec.errors import ConfigError
from runner.spec.hardware.architectures import DEFAULT_CC, arch_of
from runner.spec.hardware.device import Device, Target
from runner.spec.peaks import peak_gflops
from runner.spec.units import format_bytes
from runner.toolchain import compilers
from runner.toolchain.toolkits import choose_toolkit


def show_gpu(index: int, gpu: Device) -> None:
    terminal.out.print(text(f"device={index}  {gpu.name}", "bold"))
    facts = {
        "compute capability": f"{gpu.cc // 10}.{gpu.cc % 10}",
        "SMs": f"{gpu.sm_count} at {gpu.sm_clock_mhz:,.0f} MHz",
        "memory": f"{format_bytes(gpu.memory_bytes)}, with {format_bytes(gpu.l2_bytes)} of L2",
        "memory clock": f"{gpu.memory_clock_mhz:,.0f} MHz",
        "bus width": f"{gpu.bus_bits} bits",
        "peak bandwidth": f"{gpu.peak_gbps:,.0f} GB/s" if gpu.peak_gbps else "not known",
    }
    for name, (dtype, on_tensor_cores) in {
        "FP32": (DType.FLOAT32, False),
        "FP64": (DType.FLOAT64, gpu.has_fast_fp64 and gpu.cc >= 80),
        "FP16": (DType.FLOAT16, True),
    }.items():
        if peak := peak_gflops(gpu, dtype):
            facts[f"peak {name}"] = f"{peak:,.0f} GFLOP/s" + " (tensor cores)" * on_tensor_cores
    terminal.print_table(list(facts.items()), indent="  ")


def _show_gpus() -> None:
    count, fault = count_gpus()
    if count and fault:
        terminal.out.print(f"{count} NVIDIA GPU(s) found, whose driver is too old.")
        return
    if not count:
        terminal.out.print(
            "No NVIDIA GPU is visible: kernels run on the CPU emulator, which gives verdicts but no times."
        )
        return
    try:
        from runner.backends.cuda.properties import describe_all
    except ImportError as error:
        terminal.out.print(
            text(f"{count} NVIDIA GPU(s) found; their details, and running on them, need PyCUDA ({error})")
        )
        return
    for index, gpu in enumerate(describe_all()):
        show_gpu(index, gpu)


def _nvcc(target: Target) -> str:
    try:
        nvcc = choose_toolkit(target).nvcc
    except ConfigError as error:
        return f"cannot be used: {error}"
    return f"{nvcc.version}, at {nvcc.path}"


def _host_compiler() -> str:
    try:
        compiler = compilers.find_host_compiler()
    except ConfigError as error:
        return f"broken: {error}"
    return f"{compiler.version}, at {compiler.path}" if compiler else f"missing: {compilers.HOST_COMPILER_REMEDY}"


def _pycuda() -> str:
    try:
        return version("pycuda")
    except PackageNotFoundError:
        return f"missing: {discovery.PYCUDA_REMEDY}"


def main(arguments: Sequence[str]) -> int:
    Parser(prog="python -m runner devices", description="Describes the GPUs and the tools.").parse_args(arguments)
    _show_gpus()
    count, fault = count_gpus()
    # Asked of the driver, since a toolkit is needed before PyCUDA can be built.
    targets = {Target(compute_capability(index), cuda_version() // 1000): None for index in range(count) if not fault}
    tools = {
        "driver": fault or driver_version(),
        **{
            "nvcc" + f" for {arch_of(target.cc)}" * (len(targets) > 1): _nvcc(target)
            for target in targets or [Target(DEFAULT_CC)]
        },
        "PyCUDA": _pycuda(),
        "host compiler": _host_compiler(),
    }
    terminal.out.print()
    terminal.print_table(list(tools.items()))
    return 0
