// segments.cuh's count_segments, with the histogram's conflict-free counters and the next segment's loads in flight.
#pragma once

#include "../histogram/lane_counters.cuh"
#include "../sort_8/segments.cuh"

// A thread owns a bin. Each segment's counts include its own keys, so that a difference gives those alone.
__global__ void __launch_bounds__(BINS)
    count_segments_by_lane(const unsigned char* __restrict__ keys, unsigned* __restrict__ within_group,
                           unsigned* __restrict__ group_counts, int group_size, size_t n) {
  constexpr int VECTORS = SEGMENT / sizeof(uint4), LOADS = (VECTORS + BINS - 1) / BINS;
  __shared__ LaneCounters counters;
  const size_t first = size_t(blockIdx.x) * group_size * SEGMENT, end = min(first + size_t(group_size) * SEGMENT, n);
  const auto is_inside = [&](size_t start, int load) {
    const unsigned vector = load * BINS + threadIdx.x;
    return vector < VECTORS && start + (vector + 1) * sizeof(uint4) <= end;
  };
  uint4 held[LOADS];
  const auto fetch = [&](size_t start, int load) {
    if (is_inside(start, load)) held[load] = reinterpret_cast<const uint4*>(keys + start)[load * BINS + threadIdx.x];
  };
#pragma unroll
  for (int load = 0; load < LOADS; ++load) fetch(first, load);
  counters.clear();

  unsigned count = 0;
  for (size_t start = first; start < end; start += SEGMENT) {
    __syncthreads();
#pragma unroll
    for (int load = 0; load < LOADS; ++load) {
      const uint4 packed = held[load];
      fetch(start + SEGMENT, load);
      if (is_inside(start, load)) counters.add_all(packed);
    }
    if (start + SEGMENT >= n && threadIdx.x < n % sizeof(uint4)) counters.add(keys[n - 1 - threadIdx.x]);
    __syncthreads();
    within_group[start / SEGMENT * BINS + threadIdx.x] = count = counters.total<unsigned>(threadIdx.x);
  }
  group_counts[blockIdx.x * BINS + threadIdx.x] = count;
}
