__global__ void blur(const float* x, float* y, int rows, int cols) {
  const int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= rows || col >= cols) return;
  float sum = 0;
  for (int down = -1; down <= 1; down++) {
    for (int right = -1; right <= 1; right++) {
      sum += x[min(max(row + down, 0), rows - 1) * cols + min(max(col + right, 0), cols - 1)];
    }
  }
  y[row * cols + col] = sum / 9;
}
