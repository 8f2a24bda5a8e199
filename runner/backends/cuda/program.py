"""A binary loaded on the GPU."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace

from runner.backends.cuda.descriptors import create_texture, encode_tensor_map
from runner.backends.cuda.modules import ExtendedModule, OrdinaryModule
from runner.backends.cuda.streams import CurrentStream
from runner.backends.descriptors import TensorMap, Texture
from runner.backends.host import Library, keeping_dependencies
from runner.backends.occupancy import resources_of
from runner.backends.protocol import Memory, Operation, Region, Resources
from runner.spec.hardware.device import Device
from runner.spec.limits import check_kernel
from runner.spec.plan import LaunchConfig
from runner.toolchain.binary import Binary


def _is_ordinary(launch: LaunchConfig, binary: Binary) -> bool:
    parameters = binary.entry(launch.entry).parameters
    return not (launch.cluster or launch.cooperative) and all(param.is_pointer or param.scalar for param in parameters)


class CudaProgram:
    """All the `launches` share one load of the cubin, and so its __device__ variables. No later point does."""

    watcher = None

    def __init__(
        self, binary: Binary, launches: Sequence[LaunchConfig], device: Device, memory: Memory, stream: CurrentStream
    ) -> None:
        self._binary, self._device, self._memory, self._stream = binary, device, memory, stream
        self._owned = ExitStack()
        self._module: OrdinaryModule | ExtendedModule
        if binary.cubin:
            cubin = binary.cubin.path.read_bytes()
            if all(_is_ordinary(launch, binary) for launch in launches):
                self._module = OrdinaryModule(cubin, stream.chosen)
            else:
                self._module = self._owned.enter_context(closing(ExtendedModule(cubin, stream.handle, device)))
        self._library = None
        if binary.library:
            with keeping_dependencies(binary.library.path):
                self._library = self._owned.enter_context(closing(Library(binary.library)))
        self._cache_configs: dict[str, str] = {}
        self._shared_limits: dict[str, int] = {}

    def close(self) -> None:
        self._owned.close()

    def launcher(self, launch: LaunchConfig, arguments: Sequence[bytes]) -> Operation:
        kernel, module = self._binary.entry(launch.entry).symbol, self._module
        facts = (module.attribute(kernel, name) for name in ("NUM_REGS", "MAX_THREADS_PER_BLOCK", "SHARED_SIZE_BYTES"))
        registers, most_threads, static_bytes = facts
        check_kernel(launch, registers, most_threads, static_bytes, self._device)
        if launch.shared > self._shared_limits.get(kernel, 0):
            module.set_attribute(kernel, "MAX_DYNAMIC_SHARED_SIZE_BYTES", launch.shared)
            self._shared_limits[kernel] = launch.shared

        def configure_cache() -> None:
            # The setting sticks to the function, which another step may launch with another.
            if self._cache_configs.get(kernel) != launch.cache:
                module.set_cache_config(kernel, launch.cache)
                self._cache_configs[kernel] = launch.cache

        def queue() -> None:
            configure_cache()
            start()

        # It decides how many blocks are resident.
        configure_cache()
        start = module.launcher(kernel, launch, arguments)
        return queue

    def caller(self, entry: str, arguments: Sequence[bytes], returns_status: bool) -> Operation:
        assert self._library
        return self._library.caller(entry, arguments, returns_status)

    def allocate(self, name: str, nbytes: int) -> Region:
        return self._memory.allocate(nbytes)

    def tensor_map(self, described: TensorMap) -> bytes:
        return encode_tensor_map(described)

    def texture(self, described: Texture) -> tuple[int, Operation | None]:
        return create_texture(described, self._stream.handle, self._owned)

    def symbol(self, name: str) -> list[Region]:
        copies = [self._module.variable(self._binary.cubin.symbols[name])] if self._binary.cubin else []
        return [*copies, self._library.symbol(name)] if self._library else copies

    def resources(self, launch: LaunchConfig) -> Resources:
        assert self._binary.cubin
        kernel = self._binary.entry(launch.entry).symbol
        # Linking may have changed them since ptxas spoke.
        registers, shared = (self._module.attribute(kernel, name) for name in ("NUM_REGS", "SHARED_SIZE_BYTES"))
        usage = replace(self._binary.cubin.usage[kernel], registers=registers, shared_bytes=shared)
        return resources_of(
            self._device, self._binary.toolkit_headers, usage, launch.block, launch.shared, launch.cache
        )
