// A sum of exponentials that cannot overflow, and how threads add theirs up.
#pragma once

#include <float.h>

#include "../common/warp.cuh"

// Without the steps that __expf spends on subnormal results.
__device__ inline float quick_exp(float x) {
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.442695041f));
  return x;
}

// The sum of exp(value - most). `most` stays finite, so that masked values give terms of 0 and not NaN.
struct Partial {
  float most = -FLT_MAX, total = 0;

  __device__ float total_under(float larger) const { return total * quick_exp(most - larger); }

  __device__ Partial operator+(Partial other) const {
    const float larger = fmaxf(most, other.most);
    return {larger, total_under(larger) + other.total_under(larger)};
  }
};

// Over each LANES neighbours of a warp, who all get it.
template <int LANES = WARP>
__device__ Partial across_lanes(Partial own) {
  float most = own.most;
  for (int distance = LANES / 2; distance > 0; distance /= 2) {
    most = fmaxf(most, __shfl_xor_sync(ALL_LANES, most, distance));
  }
  return {most, warp_sum<float, LANES>(own.total_under(most))};
}

// Over each LANES neighbours of a block. A second call needs a __syncthreads after the first.
template <int LANES>
__device__ Partial across_threads(Partial own) {
  if constexpr (LANES <= WARP) {
    return across_lanes<LANES>(own);
  } else {
    constexpr int WARPS = LANES / WARP;
    __shared__ float2 of_warps[WARP];
    own = across_lanes(own);
    if (lane_id() == 0) of_warps[warp_id()] = {own.most, own.total};
    __syncthreads();
    const float2 other = lane_id() < WARPS ? of_warps[warp_id() / WARPS * WARPS + lane_id()] : float2{-FLT_MAX, 0};
    return across_lanes({other.x, other.y});
  }
}

// Over a team of blocks that are all resident. Each posts its own in one word, which is zero until then: a total of 0
// has a `most` that is not.
__device__ inline Partial across_blocks(Partial own, volatile unsigned long long* posts, int member, int members) {
  __shared__ float2 of_team;
  if (warp_id() == 0) {
    if (lane_id() == 0) posts[member] = 1ull * __float_as_uint(own.most) << 32 | __float_as_uint(own.total);
    Partial sum;
    for (int other = lane_id(); other < members; other += WARP) {
      unsigned long long post;
      while (!(post = posts[other])) {}
      sum = sum + Partial{__uint_as_float(post >> 32), __uint_as_float(post)};
    }
    sum = across_lanes(sum);
    if (lane_id() == 0) of_team = {sum.most, sum.total};
  }
  __syncthreads();
  return {of_team.x, of_team.y};
}
