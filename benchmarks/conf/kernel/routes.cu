// One kernel, reached by each route that a user's host code may take. It has few blocks, so L2 shows in its time.
constexpr int BLOCKS = 32, THREADS = 256;

__global__ void scale(const float4* x, float4* y, int n) {
  for (int i = blockIdx.x * THREADS + threadIdx.x; i < n / 4; i += BLOCKS * THREADS) {
    const float4 v = x[i];
    y[i] = {2 * v.x, 2 * v.y, 2 * v.z, 2 * v.w};
  }
}

void with_stream(cudaStream_t stream, const float4* x, float4* y, int n) {
  scale<<<BLOCKS, THREADS, 0, stream>>>(x, y, n);
}

void without_stream(const float4* x, float4* y, int n) { with_stream(0, x, y, n); }

int pin(cudaStream_t stream, float4* x, int n) {
  if (const int failed = cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, n * sizeof(float))) return failed;
  cudaStreamAttrValue value{};
  value.accessPolicyWindow = {x, n * sizeof(float), 1, cudaAccessPropertyPersisting, cudaAccessPropertyStreaming};
  return cudaStreamSetAttribute(stream, cudaStreamAttributeAccessPolicyWindow, &value);
}
