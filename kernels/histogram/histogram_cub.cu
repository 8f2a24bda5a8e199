// The vendor's histogram. It clears the counts itself.
#include <cub/device/device_histogram.cuh>

#include "../common/cub_workspace.cuh"

constexpr int BINS = 256;

template <class Index>
cudaError_t prepare(const unsigned char* keys, unsigned* counts, Index n) {
  return allocate_workspace([&](void* storage, size_t& bytes) {
    return cub::DeviceHistogram::HistogramEven(storage, bytes, keys, counts, BINS + 1, 0, BINS, n);
  });
}

template <class Index>
cudaError_t count(cudaStream_t stream, const unsigned char* keys, unsigned* counts, Index n) {
  return cub::DeviceHistogram::HistogramEven(workspace, workspace_bytes, keys, counts, BINS + 1, 0, BINS, n, stream);
}
