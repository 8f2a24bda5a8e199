// The first half of a sort that moves its keys: where each segment's share of each key is to go.
//
// That place is a sum of three prefix sums: over the smaller keys, over the earlier groups of segments, and
// over the earlier segments of the group. Splitting it so keeps every scan short.
#pragma once

#include "../common/bins.cuh"
#include "../common/block.cuh"

#ifndef SEGMENT_KEYS
#define SEGMENT_KEYS 8192
#endif
constexpr int SEGMENT = SEGMENT_KEYS;

// A block takes one group. Its counters are never cleared, so before each segment they hold that prefix sum.
__global__ void count_segments(const unsigned char* __restrict__ keys, unsigned* __restrict__ within_group,
                               unsigned* __restrict__ group_counts, int group_size, size_t n) {
  __shared__ unsigned counts[BINS];
  for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) counts[bin] = 0;
  const size_t first = size_t(blockIdx.x) * group_size;
  for (size_t segment = first; segment < first + group_size && segment * SEGMENT < n; ++segment) {
    for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) within_group[segment * BINS + bin] = counts[bin];
    __syncthreads();
    const unsigned char* own = keys + segment * SEGMENT;
    const int length = min(size_t(SEGMENT), n - segment * SEGMENT);
    for (int i = threadIdx.x; i < length / 16; i += blockDim.x) {
      const uint4 packed = reinterpret_cast<const uint4*>(own)[i];
      const unsigned words[] = {packed.x, packed.y, packed.z, packed.w};
#pragma unroll
      for (int key = 0; key < 16; ++key) atomicAdd(&counts[words[key / 4] >> key % 4 * 8 & 0xff], 1u);
    }
    if (threadIdx.x < length % 16) atomicAdd(&counts[own[length - 1 - threadIdx.x]], 1u);
    __syncthreads();
  }
  for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) group_counts[blockIdx.x * BINS + bin] = counts[bin];
}

// A block takes one bin and a thread one group, so there are at most 1024 groups.
__global__ void scan_groups(unsigned* __restrict__ group_counts, unsigned* __restrict__ totals, int groups) {
  __shared__ unsigned warp_totals[WARP];
  unsigned* own = group_counts + threadIdx.x * BINS + blockIdx.x;
  const unsigned count = threadIdx.x < groups ? *own : 0, within_warp = warp_inclusive_scan(count);
  if (lane_id() == WARP - 1) warp_totals[warp_id()] = within_warp;
  __syncthreads();
  const unsigned through = within_warp + warp_sum(lane_id() < warp_id() ? warp_totals[lane_id()] : 0);
  if (threadIdx.x < groups) *own = through - count;
  if (threadIdx.x == groups - 1) totals[blockIdx.x] = through;
}

// Gives each bin's place in the output for this block's segment. The whole block calls it.
__device__ void find_places(const unsigned* __restrict__ within_group, const unsigned* __restrict__ before_group,
                            const unsigned* __restrict__ totals, int group_size, unsigned (&places)[BINS]) {
  const unsigned group = blockIdx.x / group_size;
  for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) places[bin] = totals[bin];
  __syncthreads();
  if (warp_id() == 0) warp_exclusive_scan<BINS>(places);
  __syncthreads();
  for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) {
    places[bin] += before_group[group * BINS + bin] + within_group[size_t(blockIdx.x) * BINS + bin];
  }
  __syncthreads();
}

__device__ int segment_length(size_t n) { return min(size_t(SEGMENT), n - size_t(blockIdx.x) * SEGMENT); }
