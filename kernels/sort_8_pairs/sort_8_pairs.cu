// The stable sort of pairs: sort_8_a's split, with ranks that keep equal keys in their order.
//
// A warp takes consecutive keys 32 at a time. Ballots find the lanes with equal keys, whose order is their
// lane order, and counters of the warp's own carry the rank from one round to the next, with no atomics.
#include "../sort_8/segments.cuh"

__device__ unsigned lanes_with_key(unsigned key) {
  unsigned equal = ALL_LANES;
#pragma unroll
  for (int bit = 0; bit < 8; ++bit) {
    const bool set = key >> bit & 1;
    const unsigned ballot = __ballot_sync(ALL_LANES, set);
    equal &= set ? ballot : ~ballot;
  }
  return equal;
}

// How many of the warp's keys so far, before this one, equal it.
__device__ unsigned rank_in_warp(unsigned key, unsigned short* counts) {
  const unsigned equal = lanes_with_key(key), rank = counts[key] + __popc(equal & ((1u << lane_id()) - 1));
  __syncwarp();
  if (equal >> lane_id() == 1) counts[key] = rank + 1;
  __syncwarp();
  return rank;
}

template <int BLOCK>
__global__ void __launch_bounds__(BLOCK, 1024 / BLOCK)
    scatter_pairs(const unsigned char* __restrict__ keys, const unsigned* __restrict__ values,
                  const unsigned* within_group, const unsigned* before_group, const unsigned* totals,
                  unsigned char* __restrict__ sorted_keys, unsigned* __restrict__ sorted_values, int group_size,
                  size_t n) {
  constexpr int ITEMS = SEGMENT / BLOCK, WARPS = BLOCK / WARP;
  __shared__ unsigned places[BINS], starts[BINS];
  __shared__ unsigned char grouped_keys[SEGMENT];
  // The counters are done with by the time the values arrive.
  __shared__ union {
    unsigned short warp_counts[WARPS][BINS];
    unsigned grouped_values[SEGMENT];
  } shared;

  const int length = segment_length(n), first = warp_id() * WARP * ITEMS + lane_id();
  keys += size_t(blockIdx.x) * SEGMENT + first;
  values += size_t(blockIdx.x) * SEGMENT + first;

  // The key in the low byte; above it, its rank. What a short segment lacks sorts last, and is never stored.
  unsigned ranked[ITEMS], held[ITEMS];
#pragma unroll
  for (int item = 0; item < ITEMS; ++item) ranked[item] = first + item * WARP < length ? keys[item * WARP] : BINS - 1;
#pragma unroll
  for (int item = 0; item < ITEMS; ++item) held[item] = first + item * WARP < length ? values[item * WARP] : 0;
  unsigned short* own_counts = shared.warp_counts[warp_id()];
  for (int bin = lane_id(); bin < BINS; bin += WARP) own_counts[bin] = 0;
  find_places(within_group, before_group, totals, group_size, places);
#pragma unroll
  for (int item = 0; item < ITEMS; ++item) ranked[item] |= rank_in_warp(ranked[item], own_counts) << 8;
  __syncthreads();

  for (int bin = threadIdx.x; bin < BINS; bin += BLOCK) {
    unsigned before = 0;
#pragma unroll
    for (int warp = 0; warp < WARPS; ++warp) {
      const unsigned count = shared.warp_counts[warp][bin];
      shared.warp_counts[warp][bin] = before;
      before += count;
    }
    starts[bin] = before;
  }
  __syncthreads();
  if (warp_id() == 0) warp_exclusive_scan<BINS>(starts);
  __syncthreads();
  for (int bin = threadIdx.x; bin < BINS; bin += BLOCK) places[bin] -= starts[bin];
#pragma unroll
  for (int item = 0; item < ITEMS; ++item) {
    const unsigned key = ranked[item] & 0xff;
    ranked[item] = starts[key] + own_counts[key] + (ranked[item] >> 8);
    grouped_keys[ranked[item]] = key;
  }
  __syncthreads();
#pragma unroll
  for (int item = 0; item < ITEMS; ++item) shared.grouped_values[ranked[item]] = held[item];
  __syncthreads();

#pragma unroll
  for (int item = 0; item < ITEMS; ++item) {
    const int i = item * BLOCK + threadIdx.x;
    if (i >= length) break;
    const unsigned key = grouped_keys[i], place = places[key] + i;
    sorted_keys[place] = key;
    sorted_values[place] = shared.grouped_values[i];
  }
}
