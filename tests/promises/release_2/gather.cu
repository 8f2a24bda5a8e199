struct Table {
  const float* values;
  int count;
};

__global__ void gather(Table table, const int* picks, float* y, int n, int clamp) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = table.values[clamp ? min(picks[i], table.count - 1) : picks[i]];
}
