#pragma once

// Over a block of up to 1024 threads, of any count. Every thread gets the result.
template <class T, class Combine>
__device__ T over_block(T value, Combine combine) {
  __shared__ T partial[1024];
  partial[threadIdx.x] = value;
  __syncthreads();  // all are stored
  for (int live = blockDim.x; live > 1; live = (live + 1) / 2) {
    const int half = (live + 1) / 2;
    if (threadIdx.x + half < live) partial[threadIdx.x] = combine(partial[threadIdx.x], partial[threadIdx.x + half]);
    __syncthreads();  // a level is done
  }
  const T result = partial[0];
  __syncthreads();  // all have read it
  return result;
}

template <class T>
__device__ T block_sum(T value) {
  return over_block(value, [](T a, T b) { return a + b; });
}

__device__ inline float block_max(float value) {
  return over_block(value, [](float a, float b) { return fmaxf(a, b); });
}
