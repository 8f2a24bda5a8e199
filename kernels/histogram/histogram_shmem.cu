// Each block counts into 256 bins of its own in shared memory, and adds them to the result at the end.
//
// Lanes whose keys fall in one bank, but in different bins, are served one after another.
#include <stddef.h>

constexpr int BINS = 256;

__global__ void histogram_shmem(const unsigned char* __restrict__ keys, unsigned* counts, size_t n) {
  __shared__ unsigned own[BINS];
  for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) own[bin] = 0;
  __syncthreads();
  const size_t stride = size_t(gridDim.x) * blockDim.x;
  for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += stride) atomicAdd(&own[keys[i]], 1u);
  __syncthreads();
  for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) {
    if (own[bin]) atomicAdd(&counts[bin], own[bin]);
  }
}
