// sum_tree with less idling: each thread adds two values as it loads, and the last warp finishes alone.
//
// That halves the blocks and drops the last six block-wide barriers. The lanes of a warp do not run in
// lockstep on current GPUs, so the last rounds still need __syncwarp.
#include "../common/warp.cuh"

template <class T, class Sum, int BLOCK>
__global__ void sum_unrolled(const T* __restrict__ values, Sum* __restrict__ partials, size_t n) {
  __shared__ Sum sums[BLOCK];
  const size_t i = size_t(blockIdx.x) * 2 * BLOCK + threadIdx.x;
  sums[threadIdx.x] = (i < n ? Sum(values[i]) : Sum(0)) + (i + BLOCK < n ? Sum(values[i + BLOCK]) : Sum(0));
  __syncthreads();
#pragma unroll
  for (int half = BLOCK / 2; half > WARP; half /= 2) {
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    __syncthreads();
  }
  if (threadIdx.x >= WARP) return;
#pragma unroll
  for (int half = WARP; half > 0; half /= 2) {
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    __syncwarp();
  }
  if (threadIdx.x == 0) partials[blockIdx.x] = sums[0];
}
