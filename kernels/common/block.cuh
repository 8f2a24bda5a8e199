// Sums and scans across a block of whole warps.
#pragma once

#include "warp.cuh"

// Thread 0 gets the total. A second call needs a __syncthreads after the first.
template <class T>
__device__ T block_sum(T value) {
  __shared__ T warp_totals[WARP];
  value = warp_sum(value);
  if (lane_id() == 0) warp_totals[warp_id()] = value;
  __syncthreads();
  if (warp_id() == 0) value = warp_sum(lane_id() < blockDim.x / WARP ? warp_totals[lane_id()] : T(0));
  return value;
}

// One warp replaces each of COUNT values by the sum of those before it.
template <int COUNT, class T>
__device__ void warp_exclusive_scan(T* values) {
  constexpr int PER_LANE = COUNT / WARP;
  T* own = values + lane_id() * PER_LANE;
  T before[PER_LANE], total = 0;
#pragma unroll
  for (int k = 0; k < PER_LANE; ++k) {
    before[k] = total;
    total += own[k];
  }
  const T below = warp_inclusive_scan(total) - total;
#pragma unroll
  for (int k = 0; k < PER_LANE; ++k) own[k] = below + before[k];
}
