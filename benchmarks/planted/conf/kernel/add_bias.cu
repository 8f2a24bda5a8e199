// Rows that are whole float4s long are moved four values at a time.
__global__ void add_bias(const float* x, const float* bias, float* y, int rows, int cols) {
  x += blockIdx.x * cols, y += blockIdx.x * cols;
  const int packed = cols % 4 ? 0 : cols;
  for (int i = threadIdx.x; i < packed / 4; i += blockDim.x) {
    const float4 in = reinterpret_cast<const float4*>(x)[i], more = reinterpret_cast<const float4*>(bias)[i];
    reinterpret_cast<float4*>(y)[i] = {in.x + more.x, in.y + more.y, in.z + more.z, in.w + more.w};
  }
  for (int i = packed + threadIdx.x; i < cols; i += blockDim.x) y[i] = x[i] + bias[i];
}
