// The textbook product: a 16x16 block walks along k, staging 16x16 tiles of A and B in shared memory.
//
// That cuts global traffic 16-fold, but each multiply-add still takes two shared loads, which set the pace.
#include <type_traits>

#include "../common/tiles.cuh"

constexpr int TILE = 16;

template <class T>
__global__ void gemm_tile(const T* __restrict__ a, const T* __restrict__ b, T* __restrict__ c, size_t m, size_t n,
                          size_t k) {
  using Sum = std::conditional_t<sizeof(T) == 2, float, T>;
  __shared__ T a_tile[TILE][TILE], b_tile[TILE][TILE];
  const Corner corner = tile_corner<TILE>(n);
  const int x = threadIdx.x, y = threadIdx.y;
  const size_t row = corner.row + y, col = corner.col + x;
  Sum sum = 0;
  for (size_t start = 0; start < k; start += TILE) {
    a_tile[y][x] = row < m && start + x < k ? a[row * k + start + x] : T(0);
    b_tile[y][x] = start + y < k && col < n ? b[(start + y) * n + col] : T(0);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < TILE; ++i) sum += Sum(a_tile[y][i]) * Sum(b_tile[i][x]);
    __syncthreads();
  }
  if (row < m && col < n) c[row * n + col] = sum;
}
