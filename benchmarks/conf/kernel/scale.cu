// y = 2x: as simple a kernel as there is, for measuring the harness instead of the kernel.
extern "C" __global__ void scale(const float* x, float* y, int n) {
  const int first = blockIdx.x * BLOCK * ITEMS + threadIdx.x;
#pragma unroll
  for (int item = 0; item < ITEMS; ++item) {
    const int i = first + item * BLOCK;
    if (i < n) y[i] = 2 * x[i];
  }
}
