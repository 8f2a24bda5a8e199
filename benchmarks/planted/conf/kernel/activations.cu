__global__ void activations(const float* x, float* sigmoid, float* softplus, float* gelu, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    const float value = x[i];
    sigmoid[i] = 1 / (1 + expf(-value));
    softplus[i] = value > 20 ? value : log1pf(expf(value));
    gelu[i] = 0.5f * value * (1 + tanhf(0.7978845608f * (value + 0.044715f * value * value * value)));
  }
}
