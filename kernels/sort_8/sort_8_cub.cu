// The vendor's sort: CUB's radix sort of the bytes, then a pass that widens them to int32.
#include <cub/device/device_radix_sort.cuh>

#include "../common/cub_workspace.cuh"

template <class Index>
cudaError_t prepare(const unsigned char* keys, unsigned char* narrow, Index n) {
  return allocate_workspace([&](void* storage, size_t& bytes) {
    return cub::DeviceRadixSort::SortKeys(storage, bytes, keys, narrow, n);
  });
}

template <class Index>
cudaError_t sort_keys(cudaStream_t stream, const unsigned char* keys, unsigned char* narrow, Index n) {
  return cub::DeviceRadixSort::SortKeys(workspace, workspace_bytes, keys, narrow, n, 0, 8, stream);
}

// Four keys a store, and several stores a thread, so that the baseline is not held back by this part.
template <int BLOCK, int STORES>
__global__ void widen(const unsigned char* __restrict__ narrow, int* __restrict__ sorted, size_t n) {
  const size_t first = size_t(blockIdx.x) * BLOCK * STORES + threadIdx.x;
  uchar4 loaded[STORES];
#pragma unroll
  for (int k = 0; k < STORES; ++k) {
    if (first + k * BLOCK < n / 4) loaded[k] = reinterpret_cast<const uchar4*>(narrow)[first + k * BLOCK];
  }
#pragma unroll
  for (int k = 0; k < STORES; ++k) {
    const uchar4 four = loaded[k];
    if (first + k * BLOCK < n / 4)
      reinterpret_cast<int4*>(sorted)[first + k * BLOCK] = {four.x, four.y, four.z, four.w};
  }
  if (first < n % 4) sorted[n - 1 - first] = narrow[n - 1 - first];
}
