// Sums and scans across a warp. All 32 lanes must call them.
#pragma once

#include <stddef.h>

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;

__device__ inline int lane_id() { return threadIdx.x % WARP; }
__device__ inline int warp_id() { return threadIdx.x / WARP; }

// Each LANES neighbours all get their total.
template <class T, int LANES = WARP>
__device__ T warp_sum(T value) {
  for (int distance = LANES / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(ALL_LANES, value, distance);
  return value;
}

// The sum of this lane's value and those of the lanes below it.
template <class T>
__device__ T warp_inclusive_scan(T value) {
  for (int distance = 1; distance < WARP; distance *= 2) {
    const T below = __shfl_up_sync(ALL_LANES, value, distance);
    if (lane_id() >= distance) value += below;
  }
  return value;
}
