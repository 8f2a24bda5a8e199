// The vendor's sum. CUB accumulates in the type of the output.
#include <cub/device/device_reduce.cuh>

#include "../common/cub_workspace.cuh"

template <class T, class Sum, class Index>
cudaError_t prepare(const T* values, Sum* total, Index n) {
  return allocate_workspace([&](void* storage, size_t& bytes) {
    return cub::DeviceReduce::Sum(storage, bytes, values, total, n);
  });
}

template <class T, class Sum, class Index>
cudaError_t reduce(cudaStream_t stream, const T* values, Sum* total, Index n) {
  return cub::DeviceReduce::Sum(workspace, workspace_bytes, values, total, n, stream);
}
