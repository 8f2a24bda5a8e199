// One launch: threads sum in registers, warps combine by shuffles, and each block makes one atomic add.
//
// The tree now runs once for each thread instead of once for each value. The order of the atomics varies,
// and with it the last bits of a float's total.
#include "../common/block.cuh"

template <class Real>
__device__ void add_atomically(Real* total, Real value) { atomicAdd(total, value); }

// CUDA has a 64-bit atomic add only for unsigned integers, which in two's complement is the same.
__device__ void add_atomically(long long* total, long long value) {
  atomicAdd(reinterpret_cast<unsigned long long*>(total), static_cast<unsigned long long>(value));
}

template <class T, class Sum>
__global__ void sum_shuffle(const T* __restrict__ values, Sum* total, size_t n) {
  const size_t stride = size_t(gridDim.x) * blockDim.x;
  Sum sum = 0;
  for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += stride) sum += values[i];
  sum = block_sum(sum);
  if (threadIdx.x == 0) add_atomically(total, sum);
}
