// The part of the runtime API that host code around a kernel commonly uses. All of it is synchronous.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "core.h"

#define CUDART_VERSION 12000

enum cudaError {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorNotReady = 600,
  cudaErrorUnknown = 999,
};
enum cudaMemcpyKind {
  cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice, cudaMemcpyDefault
};
enum cudaFuncCache {
  cudaFuncCachePreferNone,
  cudaFuncCachePreferShared,
  cudaFuncCachePreferL1,
  cudaFuncCachePreferEqual
};
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize, cudaFuncAttributePreferredSharedMemoryCarveout };
// Each attribute's number is its value.
enum cudaDeviceAttr {
  cudaDevAttrMultiProcessorCount = emu::SM_COUNT,
  cudaDevAttrWarpSize = 32,
  cudaDevAttrMaxThreadsPerBlock = emu::MAX_THREADS,
  cudaDevAttrMaxThreadsPerMultiProcessor = emu::MAX_THREADS,
  cudaDevAttrMaxSharedMemoryPerBlock = emu::MAX_STATIC_SHARED_BYTES,
  cudaDevAttrMaxSharedMemoryPerBlockOptin = emu::MAX_SHARED_BYTES,
  cudaDevAttrComputeCapabilityMajor = 7,
  cudaDevAttrComputeCapabilityMinor = 5,
};
enum { cudaStreamDefault, cudaStreamNonBlocking, cudaEventDisableTiming, cudaHostAllocDefault = 0 };
using cudaError_t = cudaError;
using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;

struct cudaDeviceProp {
  char name[256] = "CPU emulator";
  int major = cudaDevAttrComputeCapabilityMajor, minor = cudaDevAttrComputeCapabilityMinor;
  int multiProcessorCount = emu::SM_COUNT, warpSize = 32;
  int maxThreadsPerBlock = emu::MAX_THREADS, maxThreadsPerMultiProcessor = emu::MAX_THREADS;
  int maxThreadsDim[3] = {1024, 1024, 64}, maxGridSize[3] = {0x7fffffff, 65535, 65535};
  size_t sharedMemPerBlock = emu::MAX_STATIC_SHARED_BYTES, sharedMemPerBlockOptin = emu::MAX_SHARED_BYTES;
};

namespace emu {

inline cudaError_t last_error = cudaSuccess;

// What rewrite.py makes of <<<...>>>.
struct Launch {
  dim3 grid, block;
  size_t shared_bytes;

  Launch(dim3 grid, dim3 block, size_t shared_bytes = 0, cudaStream_t = nullptr)
      : grid(grid), block(block), shared_bytes(shared_bytes) {}

  template <class Kernel>
  auto of(Kernel kernel) const {
    return [*this, kernel](auto... arguments) {
      const bool fits = block.z <= 64 && uint64_t(block.x) * block.y * block.z - 1 < MAX_THREADS &&
                        grid.x - 1 < 0x7fffffffu && grid.y - 1 < 65535 && grid.z - 1 < 65535;
      if (!fits || shared_bytes > MAX_SHARED_BYTES) {
        last_error = fits ? cudaErrorInvalidValue : cudaErrorInvalidConfiguration;
        return;
      }
      auto thread = [&] { kernel(arguments...); };
      run_grid(grid, block, shared_bytes, [](void* run) { (*static_cast<decltype(thread)*>(run))(); }, &thread);
    };
  }
};

}  // namespace emu

inline cudaError_t cudaPeekAtLastError() { return emu::last_error; }
inline cudaError_t cudaGetLastError() {
  const cudaError_t error = emu::last_error;
  emu::last_error = cudaSuccess;
  return error;
}
inline const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaSuccess: return "no error";
    case cudaErrorInvalidValue: return "invalid argument";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorInvalidConfiguration: return "invalid configuration argument";
    default: return "unknown error";
  }
}
inline const char* cudaGetErrorName(cudaError_t error) { return cudaGetErrorString(error); }

template <class T>
cudaError_t cudaMalloc(T** address, size_t bytes) {
  void* memory = nullptr;
  if (posix_memalign(&memory, 256, bytes)) return emu::last_error = cudaErrorMemoryAllocation;
  *address = static_cast<T*>(memset(memory, 0xff, bytes));
  return cudaSuccess;
}
template <class T> cudaError_t cudaMallocHost(T** address, size_t bytes) { return cudaMalloc(address, bytes); }
template <class T>
cudaError_t cudaMallocManaged(T** address, size_t bytes, unsigned = 1) {
  return cudaMalloc(address, bytes);
}
template <class T> cudaError_t cudaHostAlloc(T** address, size_t bytes, unsigned) { return cudaMalloc(address, bytes); }
template <class T>
cudaError_t cudaMallocAsync(T** address, size_t bytes, cudaStream_t) {
  return cudaMalloc(address, bytes);
}
inline cudaError_t cudaFree(void* address) { return free(address), cudaSuccess; }
inline cudaError_t cudaFreeHost(void* address) { return cudaFree(address); }
inline cudaError_t cudaFreeAsync(void* address, cudaStream_t) { return cudaFree(address); }

inline cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind) {
  return memmove(to, from, bytes), cudaSuccess;
}
inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                   cudaStream_t = nullptr) {
  return cudaMemcpy(to, from, bytes, kind);
}
inline cudaError_t cudaMemset(void* to, int byte, size_t bytes) { return memset(to, byte, bytes), cudaSuccess; }
inline cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t = nullptr) {
  return cudaMemset(to, byte, bytes);
}

template <class T>
cudaError_t cudaGetSymbolAddress(void** address, const T& symbol) { return *address = (void*)&symbol, cudaSuccess; }

template <class T>
cudaError_t cudaMemcpyToSymbol(const T& symbol, const void* from, size_t bytes, size_t offset = 0,
                               cudaMemcpyKind kind = cudaMemcpyDefault, cudaStream_t = nullptr) {
  if (offset + bytes > sizeof symbol) return emu::last_error = cudaErrorInvalidValue;
  return cudaMemcpy((char*)&symbol + offset, from, bytes, kind);
}

template <class T>
cudaError_t cudaMemcpyFromSymbol(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                                 cudaMemcpyKind kind = cudaMemcpyDefault, cudaStream_t = nullptr) {
  if (offset + bytes > sizeof symbol) return emu::last_error = cudaErrorInvalidValue;
  return cudaMemcpy(to, (const char*)&symbol + offset, bytes, kind);
}
#define cudaMemcpyToSymbolAsync cudaMemcpyToSymbol
#define cudaMemcpyFromSymbolAsync cudaMemcpyFromSymbol

inline cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
inline cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) { return *properties = {}, cudaSuccess; }
inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  return *value = attribute, cudaSuccess;
}
inline cudaError_t cudaStreamCreate(cudaStream_t* stream) { return *stream = nullptr, cudaSuccess; }
inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) { return cudaStreamCreate(stream); }
inline cudaError_t cudaEventCreate(cudaEvent_t* event) { return *event = nullptr, cudaSuccess; }
inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return cudaEventCreate(event); }
// The emulator knows no GPU time.
inline cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t, cudaEvent_t) {
  return *ms = __builtin_nanf(""), cudaSuccess;
}

template <class Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel, int threads, size_t) {
  return *blocks = emu::MAX_THREADS / threads, cudaSuccess;
}
template <class Kernel>
cudaError_t cudaOccupancyMaxPotentialBlockSize(int* blocks, int* threads, Kernel, size_t = 0, int limit = 0) {
  return *blocks = emu::SM_COUNT, *threads = limit ? limit : emu::MAX_THREADS, cudaSuccess;
}

inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }
inline cudaError_t cudaDeviceReset() { return cudaSuccess; }
inline cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
inline cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) { return cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned = 0) { return cudaSuccess; }
inline cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t = nullptr) { return cudaSuccess; }
inline cudaError_t cudaEventSynchronize(cudaEvent_t) { return cudaSuccess; }
inline cudaError_t cudaEventDestroy(cudaEvent_t) { return cudaSuccess; }
template <class Kernel> cudaError_t cudaFuncSetCacheConfig(Kernel, cudaFuncCache) { return cudaSuccess; }
template <class Kernel> cudaError_t cudaFuncSetAttribute(Kernel, cudaFuncAttribute, int) { return cudaSuccess; }
