// Temporary storage for a CUB algorithm, allocated in `setup` so that it stays out of the time.
#pragma once

#include <cuda_runtime.h>

static void* workspace = nullptr;
static size_t workspace_bytes = 0;

// `algorithm` takes CUB's first two arguments. Given no storage, CUB only says how much it needs.
template <class Algorithm>
cudaError_t allocate_workspace(Algorithm algorithm) {
  const cudaError_t error = algorithm(nullptr, workspace_bytes);
  return error ? error : cudaMalloc(&workspace, workspace_bytes);
}

cudaError_t free_workspace() {
  void* freed = workspace;
  workspace = nullptr;
  return cudaFree(freed);
}
