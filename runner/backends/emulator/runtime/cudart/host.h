// A stand-in for the CUDA runtime, linked into each library of host code. All work is done as it is queued.
#pragma once

#include <cuda_runtime_api.h>

#include "../core/core.h"

namespace emu {

// Mirrored in host_code.py. Each function gives an error of CUDA's, or ABANDON.
struct Host {
  // `shape` is the grid, the block, the cluster, the dynamic shared bytes, and whether it is cooperative.
  int (*launch)(const char* kernel, const u32* shape, void** arguments);
  int (*describe)(const char* kernel, int threads, u64 shared_bytes, struct KernelFacts* facts);
  int (*locate)(const char* variable, bool is_managed, u64* address);
  int (*fail)(Failure kind, const char* message);
  u64 memory_bytes;
  int cc, sm_count, max_shared_bytes, shared_bytes_per_sm, max_threads_per_sm, max_blocks_per_sm, ptx_cc;
};

struct KernelFacts {
  int registers, shared_bytes, most_threads, resident_blocks;
};

constexpr int ABANDON = -1, DEFAULT_SHARED_BYTES = 48 * 1024;

// Several libraries may be loaded at once. Each keeps the one that was set while it loaded.
inline const void* own_host;
inline const Host& host() { return *static_cast<const Host*>(own_host ?: emu_host); }

// errors.cpp: keeps it as the last error, or leaves the call.
cudaError_t noted(int error);

// launches.cpp
struct Symbol {
  const void* handle;
  const char* name;
  size_t bytes;
  int most_dynamic_bytes;
};
Symbol* registered(const void* handle);

}  // namespace emu

// For a function that is not here.
extern "C" cudaError_t emu_missing(const char* name);
