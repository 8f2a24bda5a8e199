__global__ void argmax(const float* x, float* best, int* place, int rows, int cols) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float most = -INFINITY;
  int where = 0;
  for (int i = 0; i < cols; i++) {
    if (x[row * cols + i] > most) most = x[row * cols + i], where = i;
  }
  best[row] = most, place[row] = where;
}
