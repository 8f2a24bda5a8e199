// What the one device says of itself.
#include "host.h"

namespace emu {
namespace {

cudaError_t only_device(int device) { return noted(device ? cudaErrorInvalidDevice : cudaSuccess); }

cudaDeviceProp properties() {
  cudaDeviceProp own = {};
  strcpy(own.name, "CPU emulator");
  own.major = host().cc / 10, own.minor = host().cc % 10, own.multiProcessorCount = host().sm_count;
  own.totalGlobalMem = host().memory_bytes, own.totalConstMem = 65536, own.l2CacheSize = 4 << 20;
  own.warpSize = WARP, own.regsPerBlock = own.regsPerMultiprocessor = 65536;
  own.maxThreadsPerBlock = own.maxThreadsDim[0] = own.maxThreadsDim[1] = MAX_THREADS, own.maxThreadsDim[2] = 64;
  own.maxGridSize[0] = INT32_MAX, own.maxGridSize[1] = own.maxGridSize[2] = 65535;
  own.sharedMemPerBlock = DEFAULT_SHARED_BYTES, own.sharedMemPerBlockOptin = host().max_shared_bytes;
  own.sharedMemPerMultiprocessor = host().shared_bytes_per_sm,
  own.reservedSharedMemPerBlock = host().cc >= 80 ? 1024 : 0;
  own.maxThreadsPerMultiProcessor = host().max_threads_per_sm,
  own.maxBlocksPerMultiProcessor = host().max_blocks_per_sm;
  own.unifiedAddressing = own.managedMemory = own.canMapHostMemory = own.cooperativeLaunch = own.memoryPoolsSupported =
      1;
  own.clusterLaunch = host().cc >= 90;
  return own;
}

}  // namespace

extern "C" {

cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
cudaError_t cudaSetDevice(int device) { return only_device(device); }
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* own, int device) {
  return *own = properties(), only_device(device);
}
cudaError_t cudaRuntimeGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

// What it does not have, or has no figure for, is 0.
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  const cudaDeviceProp own = properties();
  switch (attribute) {
#define ANSWER(name, field) \
  case cudaDevAttr##name: *value = own.field; break
    ANSWER(ComputeCapabilityMajor, major);
    ANSWER(ComputeCapabilityMinor, minor);
    ANSWER(MultiProcessorCount, multiProcessorCount);
    ANSWER(TotalConstantMemory, totalConstMem);
    ANSWER(L2CacheSize, l2CacheSize);
    ANSWER(WarpSize, warpSize);
    ANSWER(MaxRegistersPerBlock, regsPerBlock);
    ANSWER(MaxRegistersPerMultiprocessor, regsPerMultiprocessor);
    ANSWER(MaxThreadsPerBlock, maxThreadsPerBlock);
    ANSWER(MaxBlockDimX, maxThreadsDim[0]);
    ANSWER(MaxBlockDimY, maxThreadsDim[1]);
    ANSWER(MaxBlockDimZ, maxThreadsDim[2]);
    ANSWER(MaxGridDimX, maxGridSize[0]);
    ANSWER(MaxGridDimY, maxGridSize[1]);
    ANSWER(MaxGridDimZ, maxGridSize[2]);
    ANSWER(MaxSharedMemoryPerBlock, sharedMemPerBlock);
    ANSWER(MaxSharedMemoryPerBlockOptin, sharedMemPerBlockOptin);
    ANSWER(MaxSharedMemoryPerMultiprocessor, sharedMemPerMultiprocessor);
    ANSWER(ReservedSharedMemoryPerBlock, reservedSharedMemPerBlock);
    ANSWER(MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor);
    ANSWER(MaxBlocksPerMultiprocessor, maxBlocksPerMultiProcessor);
    ANSWER(UnifiedAddressing, unifiedAddressing);
    ANSWER(ManagedMemory, managedMemory);
    ANSWER(CanMapHostMemory, canMapHostMemory);
    ANSWER(CooperativeLaunch, cooperativeLaunch);
    ANSWER(MemoryPoolsSupported, memoryPoolsSupported);
    ANSWER(ClusterLaunch, clusterLaunch);
#undef ANSWER
    default: *value = 0;
  }
  return only_device(device);
}

// These change only a GPU's speed, or limits that the emulator does not have.
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) { return cudaSuccess; }
cudaError_t cudaDeviceSetLimit(cudaLimit, size_t) { return cudaSuccess; }
cudaError_t cudaSetDeviceFlags(unsigned) { return cudaSuccess; }
cudaError_t cudaCtxResetPersistingL2Cache() { return cudaSuccess; }
cudaError_t cudaDeviceReset() { return cudaSuccess; }
cudaError_t cudaProfilerStart() { return cudaSuccess; }
cudaError_t cudaProfilerStop() { return cudaSuccess; }

}  // extern "C"
}  // namespace emu
