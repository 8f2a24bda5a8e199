constexpr int TILE = 16;

__global__ void matmul(const float* a, const float* b, float* c, int m, int n, int k) {
  __shared__ float of_a[TILE][TILE], of_b[TILE][TILE];
  const int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, col = blockIdx.x * TILE + x;
  float sum = 0;
  for (int start = 0; start < k; start += TILE) {
    of_a[y][x] = row < m && start + x < k ? a[row * k + start + x] : 0;
    of_b[y][x] = col < n && start + y < k ? b[(start + y) * n + col] : 0;
    __syncthreads();  // the tiles are stored
    for (int i = 0; i < TILE; i++) sum += of_a[y][i] * of_b[i][x];
    __syncthreads();  // and read
  }
  if (row < m && col < n) c[row * n + col] = sum;
}
