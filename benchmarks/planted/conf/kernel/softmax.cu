#include "block.cuh"

__global__ void softmax(const float* x, float* y, int rows, int cols) {
  x += blockIdx.x * cols, y += blockIdx.x * cols;
  float most = -INFINITY, sum = 0;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) most = fmaxf(most, x[i]);
  most = block_max(most);
  for (int i = threadIdx.x; i < cols; i += blockDim.x) sum += expf(x[i] - most);
  sum = block_sum(sum);
  for (int i = threadIdx.x; i < cols; i += blockDim.x) y[i] = expf(x[i] - most) / sum;
}
