__global__ void scan(const short* x, long long* y, int n) {
  __shared__ long long sums[1024];
  const int own = threadIdx.x;
  long long carry = 0;
  for (int start = 0; start < n; start += blockDim.x) {
    sums[own] = start + own < n ? x[start + own] : 0;
    __syncthreads();
    for (int gap = 1; gap < blockDim.x; gap *= 2) {
      const long long earlier = own >= gap ? sums[own - gap] : 0;
      __syncthreads();  // all have read
      sums[own] += earlier;
      __syncthreads();
    }
    if (start + own < n) y[start + own] = carry + sums[own];
    carry += sums[blockDim.x - 1];
    __syncthreads();
  }
}
