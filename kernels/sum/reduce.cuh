// The sum of map(value), in one launch that is bound by memory and gives the same bits every time.
//
// Each thread keeps several 16-byte loads in flight. Each block stores its partial sum, and the block that
// finishes last adds those up: there is no total to clear first, and no atomic on a float.
#pragma once

#include "../common/block.cuh"
#include "../common/pack.cuh"

// atomicInc wraps it to 0 as the last block arrives, ready for the next launch.
__device__ unsigned finished_blocks = 0;

template <int BLOCK, int LOADS, class T, class Sum, class Map>
__device__ Sum thread_sum(const T* __restrict__ values, size_t n, Map map) {
  constexpr int SIZE = Pack<T>::SIZE;
  const size_t packs = n / SIZE, stride = size_t(gridDim.x) * BLOCK, thread = size_t(blockIdx.x) * BLOCK + threadIdx.x;
  Sum sum = thread < n % SIZE ? map(Sum(values[n - 1 - thread])) : Sum(0);
  for (size_t first = thread; first < packs; first += LOADS * stride) {
    Pack<T> held[LOADS];
#pragma unroll
    for (int load = 0; load < LOADS; ++load) {
      if (first + load * stride < packs) held[load] = as_packs(values)[first + load * stride];
    }
    Sum round = 0;
#pragma unroll
    for (int load = 0; load < LOADS; ++load) {
      if (first + load * stride >= packs) break;
#pragma unroll
      for (int k = 0; k < SIZE; ++k) round += map(Sum(held[load].at[k]));
    }
    sum += round;
  }
  return sum;
}

template <int BLOCK, int LOADS, class T, class Sum, class Map>
__device__ void reduce(const T* __restrict__ values, Sum* partials, Sum* total, size_t n, Map map) {
  __shared__ bool is_last;
  Sum sum = block_sum(thread_sum<BLOCK, LOADS, T, Sum>(values, n, map));
  if (threadIdx.x == 0) {
    partials[blockIdx.x] = sum;
    __threadfence();
    is_last = atomicInc(&finished_blocks, gridDim.x - 1) == gridDim.x - 1;
    if (is_last) __threadfence();
  }
  __syncthreads();
  if (!is_last) return;

  sum = 0;
  for (unsigned i = threadIdx.x; i < gridDim.x; i += BLOCK) sum += __ldcg(partials + i);
  sum = block_sum(sum);
  if (threadIdx.x == 0) *total = sum;
}
