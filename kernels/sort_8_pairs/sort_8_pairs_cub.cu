// The vendor's stable sort of pairs.
#include <cub/device/device_radix_sort.cuh>

#include "../common/cub_workspace.cuh"

using Key = unsigned char;

template <class Index>
cudaError_t prepare(const Key* keys, Key* sorted_keys, const unsigned* values, unsigned* sorted_values, Index n) {
  return allocate_workspace([&](void* storage, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(storage, bytes, keys, sorted_keys, values, sorted_values, n);
  });
}

template <class Index>
cudaError_t sort_pairs(cudaStream_t stream, const Key* keys, Key* sorted_keys, const unsigned* values,
                       unsigned* sorted_values, Index n) {
  return cub::DeviceRadixSort::SortPairs(workspace, workspace_bytes, keys, sorted_keys, values, sorted_values, n, 0, 8,
                                         stream);
}
