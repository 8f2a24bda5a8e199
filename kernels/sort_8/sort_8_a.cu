// sort_8_scatter with a local split: the block first groups its segment's keys in shared memory.
//
// Neighbouring threads then hold equal keys, bound for neighbouring places, so the stores coalesce.
#include "segments.cuh"

template <int BLOCK>
__global__ void __launch_bounds__(BLOCK)
    scatter(const unsigned char* __restrict__ keys, const unsigned* within_group, const unsigned* before_group,
            const unsigned* totals, int* __restrict__ sorted, int group_size, size_t n) {
  constexpr int ITEMS = SEGMENT / BLOCK;
  __shared__ unsigned places[BINS], starts[BINS];
  __shared__ unsigned char grouped[SEGMENT];
  for (int bin = threadIdx.x; bin < BINS; bin += BLOCK) starts[bin] = 0;
  find_places(within_group, before_group, totals, group_size, places);
  keys += size_t(blockIdx.x) * SEGMENT;
  const int length = segment_length(n);

  // The key in the low byte; above it, its rank among the segment's equal keys.
  unsigned ranked[ITEMS];
#pragma unroll
  for (int item = 0; item < ITEMS; ++item) {
    if (item * BLOCK + threadIdx.x < length) ranked[item] = keys[item * BLOCK + threadIdx.x];
  }
#pragma unroll
  for (int item = 0; item < ITEMS; ++item) {
    if (item * BLOCK + threadIdx.x < length) ranked[item] |= atomicAdd(&starts[ranked[item]], 1u) << 8;
  }
  __syncthreads();
  if (warp_id() == 0) warp_exclusive_scan<BINS>(starts);
  __syncthreads();
#pragma unroll
  for (int item = 0; item < ITEMS; ++item) {
    const unsigned key = ranked[item] & 0xff;
    if (item * BLOCK + threadIdx.x < length) grouped[starts[key] + (ranked[item] >> 8)] = key;
  }
  __syncthreads();
  for (int i = threadIdx.x; i < length; i += BLOCK) {
    const int key = grouped[i];
    sorted[places[key] + (i - starts[key])] = key;
  }
}
