// The textbook reduction: each thread loads one value, and the block halves them in shared memory.
//
// Half the threads idle from the first round on, and every round ends in a barrier. Each launch leaves one
// partial sum for each block, so launches repeat until one is left.
#include <stddef.h>

template <class T, class Sum, int BLOCK>
__global__ void sum_tree(const T* __restrict__ values, Sum* __restrict__ partials, size_t n) {
  __shared__ Sum sums[BLOCK];
  const size_t i = size_t(blockIdx.x) * BLOCK + threadIdx.x;
  sums[threadIdx.x] = i < n ? Sum(values[i]) : Sum(0);
  __syncthreads();
  for (int half = BLOCK / 2; half > 0; half /= 2) {
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    __syncthreads();
  }
  if (threadIdx.x == 0) partials[blockIdx.x] = sums[0];
}
