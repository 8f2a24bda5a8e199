__device__ float leaky(float x) { return x > 0 ? x : 0.01f * x; }

__global__ void leaky_relu(const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n / 4) {
    const float4 in = reinterpret_cast<const float4*>(x)[i];
    reinterpret_cast<float4*>(y)[i] = {leaky(in.x), leaky(in.y), leaky(in.z), leaky(in.w)};
  }
  if (i < n % 4) y[n / 4 * 4 + i] = leaky(x[n / 4 * 4 + i]);
}
