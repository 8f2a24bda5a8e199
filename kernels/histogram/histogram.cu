// The tuned histogram: histogram_banked's conflict-free counters, fed fast enough to be bound by memory.
//
// Each thread keeps several 16-byte loads in flight, and a key costs a shift, a mask and one shared atomic.
#include "lane_counters.cuh"

template <class Count, int BLOCK, int LOADS>
__global__ void __launch_bounds__(BLOCK) histogram(const unsigned char* __restrict__ keys, Count* counts, size_t n) {
  __shared__ LaneCounters counters;
  const uint4* vectors = reinterpret_cast<const uint4*>(keys);
  const size_t vector_count = n / sizeof(uint4), stride = size_t(gridDim.x) * BLOCK;
  size_t i = size_t(blockIdx.x) * BLOCK + threadIdx.x;

  counters.clear();
  __syncthreads();

  for (; i + (LOADS - 1) * stride < vector_count; i += LOADS * stride) {
    uint4 loaded[LOADS];
#pragma unroll
    for (int load = 0; load < LOADS; ++load) loaded[load] = __ldcs(vectors + i + load * stride);
#pragma unroll
    for (int load = 0; load < LOADS; ++load) counters.add_all(loaded[load]);
  }
  for (; i < vector_count; i += stride) counters.add_all(vectors[i]);
  if (blockIdx.x == 0 && threadIdx.x < n % sizeof(uint4)) counters.add(keys[n - 1 - threadIdx.x]);

  __syncthreads();
  counters.flush(counts);
}
