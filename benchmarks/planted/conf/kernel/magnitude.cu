__global__ void magnitude(const int* x, long long* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = llabs(x[i]);
}
