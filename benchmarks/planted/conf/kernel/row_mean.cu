#include <cuda_fp16.h>

template <class T>
__global__ void row_mean(const T* x, T* mean, int rows, int cols) {
  using Sum = float;
  x += blockIdx.x * cols;
  Sum sum = 0;
  for (int i = threadIdx.x; i < cols; i += 32) sum += Sum(x[i]);
  for (int lanes = 16; lanes; lanes /= 2) sum += __shfl_down_sync(~0u, sum, lanes);
  if (threadIdx.x == 0) mean[blockIdx.x] = T(float(sum) / cols);
}
