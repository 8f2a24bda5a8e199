// histogram_shmem with a counter for each lane, so that no keys can cause a bank conflict. See lane_counters.cuh.
//
// Once the atomics are cheap the loads are the limit, so it takes four keys a load.
#include "lane_counters.cuh"

__global__ void histogram_banked(const unsigned char* __restrict__ keys, unsigned* counts, size_t n) {
  __shared__ LaneCounters counters;
  counters.clear();
  __syncthreads();
  const size_t thread = size_t(blockIdx.x) * blockDim.x + threadIdx.x, stride = size_t(gridDim.x) * blockDim.x;
  for (size_t i = thread; i < n / 4; i += stride) {
    const uchar4 four = reinterpret_cast<const uchar4*>(keys)[i];
    counters.add(four.x), counters.add(four.y), counters.add(four.z), counters.add(four.w);
  }
  if (thread < n % 4) counters.add(keys[n - 1 - thread]);
  __syncthreads();
  counters.flush(counts);
}
