// Each block counts a part of the keys.
__global__ void byte_counts(const unsigned char* keys, unsigned* counts, int n) {
  __shared__ unsigned own[256];
  own[threadIdx.x] = 0;
  __syncthreads();  // cleared
  const int part = (n + gridDim.x - 1) / gridDim.x, end = min(n, (blockIdx.x + 1) * part);
  for (int i = blockIdx.x * part + threadIdx.x; i < end; i += 256) atomicAdd(&own[keys[i]], 1);
  __syncthreads();
  const unsigned count = own[threadIdx.x];
  atomicAdd(&counts[threadIdx.x], count);
}
